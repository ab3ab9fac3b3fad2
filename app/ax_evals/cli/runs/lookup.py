"""Finding the run that a command names: by name or id, as `latest`, or as `latest:KEY=VALUE`."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ax_evals.cli.options import AmongRuns
from ax_evals.client import Client
from ax_evals.client.connection import PAGE_SIZE
from ax_evals.errors import InvalidArgument, NotFound
from ax_evals.records.runs import Run


def find_run(client: Client, where: AmongRuns, run: str, dataset: str | None, *, other_than: str = "") -> Run:
    """`latest` is the completed run that finished last, and `latest:branch=main` the last with that metadata."""
    if (newest := _newest(client, where, run, dataset_id=dataset, status="completed")) is None:
        return client.record("eval_run_get", Run, **where.address, run_id=run)
    # They are listed by their start, so the last to finish need not be the first.
    if others := [record for record in islice(newest, PAGE_SIZE) if record["id"] != other_than]:
        return max(others, key=lambda record: (record["finished_at"], record["id"]))
    raise NotFound(f"No {'other ' if other_than else ''}completed run matches {run}. See `ax runs list`.")


def find_candidate(client: Client, where: AmongRuns, run: str) -> Run:
    """Here `latest` may be a crashed or unfinished run. Skipping it would make the gate judge an older one."""
    newest = next(_newest(client, where, run, dataset_id=where.dataset, page_size=1) or iter(()), None)
    if newest and newest["status"] != "completed":
        return newest
    return find_run(client, where, run, where.dataset)


def _newest(client: Client, where: AmongRuns, run: str, **filters: Any) -> Iterator[Run] | None:
    """The runs that `latest` chooses among, or None for a name or an id."""
    word, _, conditions = run.partition(":")
    if word != "latest":
        return None
    metadata = key_values(conditions.split(","), "latest:") if conditions else None
    return client.rows("eval_runs", Run, **where.address, metadata=metadata, **filters)


def key_values(pairs: Iterable[str], option: str) -> dict[str, str]:
    parts = [pair.partition("=") for pair in pairs]
    if not all(key and equals for key, equals, _ in parts):
        raise InvalidArgument(f"{option} takes KEY=VALUE, as in branch=main.")
    return {key: value for key, _, value in parts}
