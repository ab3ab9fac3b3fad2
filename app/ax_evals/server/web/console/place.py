"""Where in an organization a page is, and its calls to the operations there."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

from starlette.responses import Response

from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.calls import call
from ax_evals.server.web.console.frame import Endpoint, page
from ax_evals.server.web.console.links import eval_path
from ax_evals.server.web.console.pages import render
from ax_evals.server.web.state import Request

PAGE_ROWS = 50


class Place:
    """An organization, an eval in it, or one of its datasets. Its ids are default arguments of every call."""

    agent: Payload
    eval: Payload
    dataset: Payload

    def __init__(self, request: Request) -> None:
        self.request, self.caller = request, request.state["caller"]
        self.query = request.query_params
        self.ids: dict[str, str] = {"org_id": request.path_params["org_id"]}

    async def resolve(self) -> None:
        for link in ("agent", "eval", "dataset"):
            if reference := self.request.path_params.get(f"{link}_id"):
                record = await self.record(f"{link}_get", **{f"{link}_id": reference})
                setattr(self, link, record)
                self.ids[f"{link}_id"] = record["id"]

    async def call(self, operation: str, /, **arguments: Any) -> Payload:
        return await call(self.request, operation, **self.ids | arguments)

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
        return eval_path(self.request, self.agent["id"], self.eval["id"])

    def run_path(self, run_id: str) -> str:
        return f"{self.eval_path}/runs/{run_id}"

    def dataset_path(self, dataset_id: str | None = None) -> str:
        return f"{self.eval_path}/datasets/{dataset_id or self.dataset['id']}"


def placed(handler: Callable[[Place], Awaitable[Response]]) -> Endpoint:
    """A signed-in page whose path names an organization, and perhaps an agent, an eval and a dataset."""

    @page
    @wraps(handler)
    async def endpoint(request: Request) -> Response:
        place = Place(request)
        await place.resolve()
        return await handler(place)

    return endpoint
