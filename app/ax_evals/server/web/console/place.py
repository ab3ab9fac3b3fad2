"""Where in an organization a page is, and its calls to the operations there."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from starlette.responses import Response

from ax_evals.errors import NotFound
from ax_evals.server.core.access import Caller
from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.links import eval_path
from ax_evals.server.web.console.pages import Endpoint, page, render
from ax_evals.server.web.state import Request

PAGE_ROWS = 50
NOT_HERE = "That is not in this organization. It may have been deleted, or you may need to switch organization."


class Place:
    """An eval, or one of its datasets. Its ids are default arguments of every call."""

    agent: Payload
    eval: Payload
    dataset: Payload

    def __init__(self, request: Request, caller: Caller) -> None:
        self.request, self.caller = request, caller
        self.query = request.query_params
        self.ids: dict[str, str] = {}

    async def resolve(self) -> None:
        for link in ("agent", "eval", "dataset"):
            if reference := self.request.path_params.get(f"{link}_id"):
                record = await self.record(f"{link}_get", **{f"{link}_id": reference})
                setattr(self, link, record)
                self.ids[f"{link}_id"] = record["id"]

    async def call(self, operation: str, /, **arguments: Any) -> Payload:
        try:
            payload: Payload = await self.request.state["service"].call(self.caller, operation, **self.ids | arguments)
        except NotFound:
            # The operation's message names tools to call, which is no help to a person in a browser.
            raise NotFound(NOT_HERE) from None
        return payload

    async def record(self, operation: str, /, **arguments: Any) -> Payload:
        record: Payload = (await self.call(operation, **arguments))["record"]
        return record

    async def page(self, operation: str, size: int = PAGE_ROWS, parameter: str = "page", /, **filters: Any) -> Payload:
        """One page of a list, chosen by the page token in the URL."""
        return await self.call(operation, page_size=size, page_token=self.query.get(parameter), **filters)

    def render(self, template: str, status: int = 200, **context: Any) -> Response:
        return render(self.request, template, status, place=self, query=self.query, **context)

    @property
    def eval_path(self) -> str:
        return eval_path(self.agent["id"], self.eval["id"])

    def run_path(self, run_id: str) -> str:
        return f"{self.eval_path}/runs/{run_id}"

    def dataset_path(self, dataset_id: str | None = None) -> str:
        return f"{self.eval_path}/datasets/{dataset_id or self.dataset['id']}"


def placed(handler: Callable[[Place], Awaitable[Response]]) -> Endpoint:
    """A signed-in page whose path names an agent and an eval, and perhaps a dataset."""

    @page
    @wraps(handler)
    async def endpoint(request: Request, caller: Caller) -> Response:
        place = Place(request, caller)
        await place.resolve()
        return await handler(place)

    return endpoint
