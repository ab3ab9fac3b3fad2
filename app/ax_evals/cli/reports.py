"""Fetching a report: totals that cover everything, and a bounded list of rows."""

from collections.abc import Sized
from typing import Annotated, Any

from cyclopts import Parameter, validators

from ax_evals.cli.output import plural
from ax_evals.client import Client, Record
from ax_evals.client.connection import PAGE_SIZE
from ax_evals.client.records import Shape, checked

# Every page repeats the report's totals, so a command does not fetch every row unasked.
DEFAULT_ROWS = 1000

RowLimit = Annotated[
    int, Parameter(help="The most rows to list. The totals always cover all.", validator=validators.Number(gte=1))
]


def fetch_report(client: Client, operation: str, shape: type[Shape], limit: int, /, **arguments: Any) -> Shape:
    """The payload, with up to `limit` rows. Its `nextPageToken` is empty if those are all."""
    report: Record = {"rows": [], "nextPageToken": None}
    while report["nextPageToken"] != "" and (room := limit - len(report["rows"])) > 0:
        page = client.call(operation, **arguments, page_size=min(room, PAGE_SIZE), page_token=report["nextPageToken"])
        report = page | {"rows": report["rows"] + page["rows"]}
    return checked(report, shape, operation)


def unlisted(rows: Sized, total: int) -> list[str]:
    more = total - len(rows)
    return [f"{plural(more, 'more row')} not listed; raise `--limit`."] if more > 0 else []
