"""Finding the run that a command names: by name or id, as `latest`, or as `latest:KEY=VALUE`."""

from collections.abc import Iterable

from ax_evals.cli.options import AmongRuns
from ax_evals.client import Client
from ax_evals.errors import FailedPrecondition, InvalidArgument, NotFound
from ax_evals.records.envelopes import Record as Envelope
from ax_evals.records.runs import Run, means_latest


def find_run(client: Client, where: AmongRuns, run: str) -> Run:
    """`latest` is the completed run that finished last, and `latest:branch=main` the last with that metadata."""
    if not _is_latest(client, where, run):
        return _named(client, where, run)
    if latest := _latest(client, where, run, dataset_id=where.dataset):
        return latest
    raise NotFound(f"No completed run matches {run}. See `ax runs list`.")


def find_base(client: Client, where: AmongRuns, base: str, candidate: Run, split: str | None) -> Run:
    """Here `latest` passes over the candidate, and over runs that do not cover its cases."""
    if not _is_latest(client, where, base):
        return find_run(client, where, base)
    if latest := _latest(client, where, base, run_id=candidate["id"], split=split):
        return latest
    raise NotFound(
        f"No other completed run matches {base} and covers the cases of {candidate['name']}. See `ax runs list`."
    )


def find_candidate(client: Client, where: AmongRuns, run: str) -> Run:
    """Here `latest` may be a crashed or unfinished run. Skipping it would make the gate judge an older one."""
    if _is_latest(client, where, run):
        filters = {"dataset_id": where.dataset, "metadata": _conditions(run)}
        newest = next(client.rows("eval_runs", Run, **where.address, **filters, page_size=1), None)
        if newest and newest["status"] != "completed":
            return newest
    return find_run(client, where, run)


def _named(client: Client, where: AmongRuns, run: str) -> Run:
    try:
        return client.record("eval_run_get", Run, **where.address, run_id=run)
    except NotFound as error:
        if error.argument != "run_id":
            raise
        # A command may name several runs, and the server does not repeat the name.
        raise NotFound(f"This eval has no run {run}. `ax runs list` shows their names and ids.") from None


def _is_latest(client: Client, where: AmongRuns, run: str) -> bool:
    """Release 0.1.0 let a run have such a name, and then either might be meant."""
    if not means_latest(run):
        return False
    try:
        named = client.record("eval_run_get", Run, **where.address, run_id=run)
    except (NotFound, InvalidArgument):  # It may be too long for a name.
        return True
    raise FailedPrecondition(
        f"{run} means the latest run, but is also a run's name. "
        f"Give that run's id, or rename it with `ax runs rename {named['id']} NEW_NAME`."
    )


def _conditions(run: str) -> dict[str, str] | None:
    conditions = run.partition(":")[2]
    return key_values(conditions.split(","), "latest:") if conditions else None


def _latest(client: Client, where: AmongRuns, run: str, **filters: str | None) -> Run | None:
    found = client.call("eval_run_latest", Envelope[Run | None], **where.address, metadata=_conditions(run), **filters)
    return found["record"]


def key_values(pairs: Iterable[str], option: str) -> dict[str, str]:
    parts = [pair.partition("=") for pair in pairs]
    if not all(key and equals for key, equals, _ in parts):
        raise InvalidArgument(f"{option} takes KEY=VALUE, as in branch=main.")
    return {key: value for key, _, value in parts}
