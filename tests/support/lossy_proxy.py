"""A loopback TCP proxy in front of the real server or database, which loses answers and goes away on cue."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

GATEWAY_TIMEOUT = b"HTTP/1.1 504 Gateway Time-out\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, losing = self.server, False
        family = socket.AF_UNIX if isinstance(proxy.upstream, str) else socket.AF_INET
        with socket.socket(family) as upstream, suppress(OSError):
            upstream.connect(proxy.upstream)
            while ready := select.select([self.request, upstream], [], [], 60)[0]:
                data = ready[0].recv(2**16)
                if not data:
                    return
                if ready[0] is self.request:
                    if proxy.away:
                        proxy.turned_away += 1
                        return
                    proxy.sent += data
                    losing = losing or proxy.loses(data)
                    upstream.sendall(data)
                elif losing:
                    self.request.sendall(proxy.instead)
                    return
                else:
                    self.request.sendall(data)


class LossyProxy(socketserver.ThreadingTCPServer):
    """`upstream` is a loopback address or a socket's path. While `away` is set, nothing gets through."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream, self.port = upstream, self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.away, self.turned_away, self.sent = False, 0, bytearray()
        self.lose_answers(b"", times=0)
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def get_request(self):
        connection, address = super().get_request()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection, address

    def lose_answers(self, marker, times=1, instead=b""):
        """Requests that hold `marker` still take effect, but their sender gets `instead` and is cut off."""
        self._marker, self._times, self.instead = marker, times, instead

    def loses(self, data):
        lost = self._times > 0 and self._marker in data
        self._times -= lost
        return lost

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
