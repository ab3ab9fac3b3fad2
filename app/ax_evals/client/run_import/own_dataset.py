"""Publishing a version from the logs' own cases."""

import tempfile
from collections.abc import Hashable, Iterator, Sequence
from hashlib import sha256

from ax_evals.client import Dataset, DatasetVersion
from ax_evals.client.records import encode
from ax_evals.client.run_import.plan import PlannedRun
from ax_evals.errors import InvalidArgument, NotFound
from ax_evals.formats.keys import KeyMaker
from ax_evals.formats.runs.logs import present
from ax_evals.hashing import canon
from ax_evals.records.datasets import DiffPage


def publish_own_cases(
    dataset: Dataset, plans: Sequence[PlannedRun], split: str, *, overwrite: bool
) -> tuple[DatasetVersion, list[dict[Hashable, str]]]:
    """Returns the version, and each run's keys. The latest version is reused if the draft equals it."""
    keys: list[dict[Hashable, str]] = [{} for _ in plans]
    with tempfile.TemporaryFile() as spool:
        spool.writelines(_case_lines(plans, split, keys))
        try:
            latest = dataset.get()["latest_version"]
        except NotFound:
            latest = dataset.create()["latest_version"]

        def lines() -> Iterator[bytes]:
            spool.seek(0)
            return iter(lambda: spool.read(2**20), b"")

        counts = dataset.import_lines(lines, overwrite=overwrite)

    if latest and not counts.created and (version := dataset.version(latest)).info["has_snapshot"]:
        diff = dataset.client.call("dataset_diff", DiffPage, **dataset.address, from_version=latest, page_size=1)
        if not any(diff["counts"].values()):
            return version, keys
    return dataset.publish(), keys


def _case_lines(plans: Sequence[PlannedRun], split: str, keys: list[dict[Hashable, str]]) -> Iterator[bytes]:
    written: dict[str, bytes] = {}
    for plan, run_keys in zip(plans, keys, strict=True):
        maker = KeyMaker()
        for case, _ in plan.log.samples():
            if case.identity in run_keys:
                continue
            if case.input is None:
                raise InvalidArgument(f"{plan.source}: {case.label} has no input, so no dataset can be made from it.")
            key = run_keys[case.identity] = case.key or maker.key_for(case.input)
            digest = sha256(canon([case.input, case.expected])).digest()
            if key not in written:
                written[key] = digest
                line = present(case_key=key, split=split, input=case.input, metadata=case.metadata)
                yield encode(line | {"expected": case.expected}, f"{plan.source}: {case.label}") + b"\n"
            elif written[key] != digest:
                raise InvalidArgument(
                    f"{plan.source}: {case.label} has the key of an earlier, different case. "
                    "Give each case its own id, and each task its own dataset."
                )
