"""`ax serve`, with two stand-ins that no setting of the product offers. Both read files in the server's `folder`.

Metadata documents come from documents.json instead of the network. If a file `token` exists, it is added to requests
that have none, for the conformance suite, which cannot send one.
"""

import json
import os
import sys
from pathlib import Path

from tests.support.processes import Server, scratch_dir


class ShimmedServer(Server):
    def launch(self):
        self.folder = scratch_dir()
        self.env["SHIM_FOLDER"] = self.folder
        self.command = [sys.executable, "-m", __name__, *self.command[self.command.index("serve") :]]
        self.options["cwd"] = Path(__file__).parents[2]
        super().launch()

    def publish(self, url, document):
        (self.folder / "documents.json").write_text(json.dumps({url: document}))

    def admit_everyone_as(self, token):
        (self.folder / "token").write_text(token)


def serve(folder):
    from ax_evals.cli.main import main
    from ax_evals.server import workers as run
    from ax_evals.server.web.oauth import fetching

    async def fetch_document(url):
        print("fetched", url, flush=True)
        documents = json.loads((folder / "documents.json").read_text())
        if url not in documents:
            raise fetching.FetchError("its host answered 404")
        return json.dumps(documents[url]).encode()

    def worker_app(real=run.worker_app):
        app, token = real(), folder / "token"

        async def with_token(scope, receive, send):
            if scope["type"] == "http" and token.exists() and b"authorization" not in dict(scope["headers"]):
                scope["headers"].append((b"authorization", b"Bearer " + token.read_bytes()))
            await app(scope, receive, send)

        return with_token

    fetching.fetch_document, run.worker_app = fetch_document, worker_app
    main()


if __name__ == "__main__":
    serve(Path(os.environ["SHIM_FOLDER"]))
