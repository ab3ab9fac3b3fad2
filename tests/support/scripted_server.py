"""A loopback HTTP server that plays a script, for faults that the real one cannot be made to show on cue."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = "drop the connection without an answer"
_USER = {"id": "u", "email": None, "name": None, "is_service": False}
CALLER = {"record": {"user": _USER, "current_organization": None, "organizations": [], "scopes": []}}


@dataclass
class Reply:
    status: int = 200
    body: object = b""
    headers: dict | None = None
    cut_after: int | None = None


@dataclass
class Request:
    path: str
    authorization: str | None
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Request(self.path, self.headers["Authorization"], self._body())
        if self.path in self.server.pages:
            reply = self.server.pages[self.path]()
        else:
            self.server.requests.append(request)
            reply = self.server.script.pop(0) if self.server.script else self.server.otherwise(request)
        if reply is DROP:
            return
        reply = reply if isinstance(reply, Reply) else Reply(body=reply)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **(reply.headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: reply.cut_after])

    do_GET = do_POST

    def _body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """Answers with each item of `script` in turn (JSON, a `Reply` or `DROP`), and then by calling `otherwise`."""

    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = list(script)
        self.otherwise = lambda request: Reply(500)
        self.requests = []
        self.pages = {}  # By path, functions that answer outside the script. These requests are not noted.
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
