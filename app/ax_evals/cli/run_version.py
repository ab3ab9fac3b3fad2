"""Which version `ax run` scores."""

from pathlib import Path

from ax_evals.cli.options import AmongPins, AmongRuns
from ax_evals.cli.pins import pinned_or_latest
from ax_evals.cli.runs.lookup import find_run
from ax_evals.client import Client, Dataset, DatasetVersion
from ax_evals.client.lock import LOCK_NAME, read_lock
from ax_evals.errors import FailedPrecondition, InvalidArgument
from ax_evals.records.runs import Run


def version_to_run(client: Client, where: AmongPins, number: int | None) -> DatasetVersion:
    """The one asked for, else the one that ax.lock pins, else the latest."""
    dataset = _find_dataset(client, where)
    return pinned_or_latest(client, dataset) if number is None else dataset.version(number)


def run_to_regrade(client: Client, where: AmongPins, run: str) -> tuple[DatasetVersion, Run]:
    agent, eval = where.agent, where.eval
    if not (agent and eval):
        address = _find_dataset(client, where).eval_address
        agent, eval = address["agent_id"], address["eval_id"]
    source = find_run(client, AmongRuns(agent=agent, eval=eval, dataset=where.dataset), run)
    return client.dataset(agent, eval, source["dataset_id"]).version(source["version"]), source


def _find_dataset(client: Client, where: AmongPins) -> Dataset:
    lock = read_lock(Path(), missing_ok=True)
    pins = {pin.dataset_id: pin.name for pin in lock.datasets.values()}
    if not (where.agent and where.eval):
        if not pins:
            raise InvalidArgument(f"There is no {LOCK_NAME} here, so give --agent and --eval.")
        pin = lock.pin(where.dataset or _only(pins))
        return Dataset(client, pin.agent_id, pin.eval_id, pin.dataset_id, pin.org_id)
    if where.dataset:
        return client.dataset(where.agent, where.eval, where.dataset)
    rows = list(client.rows("dataset_list", agent_id=where.agent, eval_id=where.eval))
    pinned = {row["id"]: row["name"] for row in rows if row["id"] in pins}
    dataset_id = _only(pinned or {row["id"]: row["name"] for row in rows if not row["archived"]})
    return client.dataset(where.agent, where.eval, dataset_id)


def _only(names_by_id: dict[str, str]) -> str:
    if not names_by_id:
        raise FailedPrecondition("This eval has no dataset. Make one with `ax datasets create` and `import`.")
    if len(names_by_id) > 1:
        raise InvalidArgument(f"Give --dataset, as one of {', '.join(sorted(names_by_id.values()))}.")
    return next(iter(names_by_id))
