"""A draft or a version as a file. Both kinds import again unchanged."""

import csv
import re
from collections.abc import AsyncIterator
from io import StringIO
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases import own_csv
from ax_evals.server.core.json_values import decode
from ax_evals.server.registry import operations
from ax_evals.server.web.console.pages import HEADERS
from ax_evals.server.web.console.place import Place, placed
from ax_evals.server.web.responses import started

_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


@placed
async def download_cases(place: Place) -> Response:
    kind, version = place.query.get("format", "jsonl"), place.query.get("version")
    if kind not in _MEDIA_TYPES:
        raise InvalidArgument("format must be jsonl or csv.")
    export = operations()["dataset_cases_export"]
    lines = await started(
        place.request.state["service"].download(place.caller, export, place.ids | {"version": version})
    )
    name = f"{place.dataset['name'][:60]} {f'v{version}' if version else 'draft'}.{kind}"
    headers = HEADERS | {"Content-Disposition": _attachment(name)}
    return StreamingResponse(_as_csv(lines) if kind == "csv" else lines, 200, headers, _MEDIA_TYPES[kind])


def _attachment(name: str) -> str:
    """The name in any script, after one in ASCII for programs that read no other (RFC 6266, section 4.3)."""
    in_full = re.sub(r"[^\w.\u0300-\u1fff\u3099\u309a]+", "-", name).strip("-.")  # \w lacks combining marks.
    in_ascii = re.sub(r"[^\w.]+", "-", name, flags=re.ASCII).strip("-.")
    return f"attachment; filename=\"{in_ascii}\"; filename*=UTF-8''{quote(in_full)}"


async def _as_csv(chunks: AsyncIterator[bytes]) -> AsyncIterator[str]:
    # Without the byte order mark, Excel does not read UTF-8.
    yield "\ufeff" + ",".join(own_csv.COLUMNS) + "\r\n"
    async for chunk in chunks:
        text = StringIO()
        cases = map(decode, chunk.splitlines())
        csv.writer(text).writerows(map(own_csv.cells, cases))
        yield text.getvalue()
