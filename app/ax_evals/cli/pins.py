"""The version that a command scores against when none is named."""

from pathlib import Path

from ax_evals.cli.output import warn
from ax_evals.client import Client, Dataset, DatasetVersion, HashMismatch
from ax_evals.client.lock import LOCK_NAME, read_lock
from ax_evals.errors import FailedPrecondition


def pinned_or_latest(client: Client, dataset: Dataset) -> DatasetVersion:
    """Pins are matched by id, since a dataset of another eval may have the same name."""
    record = dataset.get()
    for pin in read_lock(Path(), missing_ok=True).datasets.values():
        if pin.dataset_id == record["id"]:
            try:
                version = client.open_pin(pin)
            except HashMismatch as mismatch:  # It would exit with 1, which CI reads as a worse agent.
                raise FailedPrecondition(mismatch.message) from None
            if pin.version != record["latest_version"]:
                warn(f"Using version {pin.version}, which {LOCK_NAME} pins. The latest is {record['latest_version']}.")
            return version
    return dataset.version()
