"""The console's addresses. Paths hold only ids, so they outlive a renaming; keys and names travel in the query."""

from urllib.parse import urlencode

from ax_evals.server.web.state import Request


def link(path: str, /, **query: object) -> str:
    """None leaves a parameter out."""
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def with_query(request: Request, /, **changes: object) -> str:
    """This page with some query parameters changed."""
    return link(request.url.path, **{**request.query_params, **changes})


def eval_path(agent_id: str, eval_id: str) -> str:
    return f"/agents/{agent_id}/evals/{eval_id}"
