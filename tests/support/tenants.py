"""Organizations, users and tokens on a running server, and callers that use them."""

import json
import uuid
from dataclasses import dataclass

import httpx2

from ax_evals.server.core.access import Scope
from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.schemas import input_schema
from ax_evals.server.identity import operator
from ax_evals.server.registry import operations
from ax_evals.server.settings import Settings
from tests.support.processes import run_async

DEFAULT_SCOPES = tuple(scope for scope in Scope if scope != Scope.ADMIN)
BLIND_SCOPES = tuple(scope for scope in DEFAULT_SCOPES if scope != Scope.REVEAL)
HTTP = httpx2.Client(trust_env=False, timeout=120, limits=httpx2.Limits(max_connections=64, keepalive_expiry=1))


class Refused(Exception):
    def __init__(self, code, message, **parts):
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def as_operator(server, action, *arguments):
    """Runs one function of `ax_evals.server.identity.operator`, which is quicker than starting `ax admin`."""

    async def run():
        settings = Settings(database_url=server.database_url, statement_cache=False)
        async with Database.open(settings) as database, database.transaction("none") as session:
            return await action(session, *arguments)

    return run_async(run())


class Api:
    """Calls operations over HTTP. `ids` fills in the chain arguments that an operation requires."""

    def __init__(self, url, token, ids=None, user_id=None):
        self.url, self.token, self.ids, self.user_id = url, token, ids or {}, user_id

    def at(self, **ids):
        return type(self)(self.url, self.token, self.ids | ids, self.user_id)

    def over_mcp(self):
        return Mcp(self.url, self.token, self.ids, self.user_id)

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}

    def arguments(self, name, given):
        required = input_schema(operations()[name].arguments).get("required", ())
        return {link: value for link, value in self.ids.items() if link in required} | given

    def post(self, name, /, lines=None, **given):
        """The raw response. `lines` is the body of an upload: bytes, or rows to send as JSON Lines."""
        url, arguments = f"{self.url}/api/v1/{name}", self.arguments(name, given)
        if lines is None:
            return HTTP.post(url, content=json.dumps(arguments), headers=self.headers)
        body = lines if isinstance(lines, bytes) else "\n".join(map(json.dumps, lines))
        return HTTP.post(url, params=arguments, content=body, headers=self.headers)

    def call(self, name, /, **given):
        """The payload, or a download's rows. Raises `Refused`."""
        response = self.post(name, **given)
        if response.is_error:
            raise Refused(**response.json())
        if operations()[name].body == "download":
            return [json.loads(line) for line in response.content.splitlines()]
        return response.json()

    def record(self, name, /, **given):
        return self.call(name, **given)["record"]

    def rows(self, name, /, **given):
        """The rows of every page."""
        rows, token = [], None
        while token != "":
            page = self.call(name, **given, page_token=token)
            rows, token = rows + page["rows"], page["nextPageToken"]
        return rows

    def refusal(self, name, /, **given):
        try:
            payload = self.call(name, **given)
        except Refused as refused:
            return refused
        raise AssertionError(f"{name} was not refused: {payload}")

    def with_dataset(self, cases=(), publish=False):
        """A caller at a new dataset, in a new agent and eval unless this one is at some already."""
        api = self
        for link in ("agent", "eval", "dataset"):
            if link == "dataset" or f"{link}_id" not in api.ids:
                created = api.record(f"{link}_create", values={"name": unique(link)})
                api = api.at(**{f"{link}_id": created["id"]})
        if cases:
            api.call("dataset_cases_import", lines=cases)
        if publish:
            api.publish()
        return api

    def publish(self):
        latest = self.record("dataset_get")["latest_version"] or 0
        return self.record("dataset_publish", values={"version": latest + 1})

    def revealing(self, version=1):
        """This caller, once their user has revealed the version."""
        self.call("dataset_reveal", version=version)
        return self

    def run(self, results, version=1, finish="completed", **values):
        """Records a run and returns it. `finish=None` leaves it running."""
        run = self.record("eval_run_create", values={"version": version, **values})
        for start in range(0, len(results), 500):
            self.call("eval_results_record", run_id=run["id"], results=results[start : start + 500])
        return self.record("eval_run_finish", run_id=run["id"], status=finish) if finish else run


class Mcp(Api):
    """The same, as JSON-RPC to /mcp."""

    def rpc(self, method, params=None):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        headers = self.headers | {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
        return HTTP.post(f"{self.url}/mcp", content=json.dumps(message), headers=headers)

    def post(self, name, /, **given):
        return self.rpc("tools/call", {"name": name, "arguments": self.arguments(name, given)})

    def call(self, name, /, **given):
        response = self.post(name, **given)
        if response.is_error:
            raise Refused(**response.json())
        result = response.json()["result"]
        text = result["content"][0]["text"]
        if result.get("isError"):
            assert "structuredContent" not in result
            raise Refused(*text.split(": ", 1))
        assert json.dumps(json.loads(text)) == json.dumps(result["structuredContent"])
        return result["structuredContent"]


@dataclass
class Org:
    server: object
    id: str
    name: str

    @classmethod
    def create(cls, server):
        name = unique("org")
        return cls(server, as_operator(server, operator.create_organization, name), name)

    def user(self, role="member", scopes=DEFAULT_SCOPES, email=None):
        """Adds a user, or with a known `email` issues another token, and returns their caller."""
        email = email or f"{unique(role)}@example.com"
        user_id = as_operator(self.server, operator.add_user, self.id, email, role)
        token = as_operator(self.server, operator.create_token, self.id, user_id, scopes)
        return Api(self.server.url, token, user_id=user_id)


def case(key, split="train", **fields):
    return {"case_key": key, "split": split, "input": f"question {key}", "expected": f"answer {key}", **fields}
