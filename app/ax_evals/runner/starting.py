"""Starting or resuming a run. Whatever can refuse it does so before a run is created or a reveal recorded."""

import json
from collections.abc import Mapping
from typing import Any

from ax_evals.client import DatasetVersion, Run
from ax_evals.client.records import encode
from ax_evals.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from ax_evals.records.runs import Run as RunRecord
from ax_evals.runner.plan import Plan

# A killed run may leave files that make the checkout dirty, and the same commit can be on another branch.
_MAY_DIFFER_ON_RESUMING = ("git_dirty", "git_branch")
OWN_KEYS = ("task_reference", "grader_fingerprints", "coverage", "regraded_from")


def check_may_read(version: DatasetVersion, plan: Plan, scores_test: bool) -> None:
    if taken := [key for key in OWN_KEYS if key in plan.metadata]:
        raise InvalidArgument(f"The runner sets the metadata {taken[0]} itself.")
    if not scores_test:
        return
    if "heldout:reveal" not in version.client.whoami()["scopes"]:
        raise PermissionDenied(
            "Scoring the test split needs the scope heldout:reveal, which this credential lacks. "
            "A person can allow it at `ax login`, or give it to CI's service account."
        )
    if not version.info["revealed"] and not plan.reveal:
        # The record may be older than a reveal that this program made.
        version.info = version.dataset.version(version.number).info
    if not version.info["revealed"] and not plan.reveal:
        raise FailedPrecondition(
            f"The test split of version {version.number} is hidden until RecordReveal, which is audited and permanent.",
            argument="reveal",
            advice="To record one, give reveal=True.",
        )


def start(version: DatasetVersion, plan: Plan, metadata: dict[str, Any], scores_test: bool) -> Run:
    if earlier := _run_named(version, plan.name):
        _check_resumable(earlier, version, metadata)
        metadata = earlier["metadata"]
    # The server checks the role, the scopes and max_test_runs here.
    run = version.start_run(plan.name, metadata=metadata, scores_test=scores_test)
    if scores_test and not version.info["revealed"]:
        version.reveal(plan.reason or f"To score the run {run.info['name']}")
    return run


def _run_named(version: DatasetVersion, name: str | None) -> RunRecord | None:
    try:
        address = version.dataset.eval_address
        return version.client.record("eval_run_get", RunRecord, **address, run_id=name) if name else None
    except NotFound:
        return None


def _check_resumable(earlier: RunRecord, version: DatasetVersion, metadata: Mapping[str, Any]) -> None:
    """Its results must be those that this command would have given."""
    name = earlier["name"]
    if earlier["status"] != "running":
        raise AlreadyExists(f"The run {name!r} has already finished as {earlier['status']}. Choose another name.")
    then = {"dataset": earlier["dataset_id"], "version": earlier["version"], **earlier["metadata"]}
    # As the server would store it: a tuple, for one, comes back as a list.
    now = {"dataset": version.info["dataset_id"], "version": version.number, **json.loads(encode(metadata, "metadata"))}
    changed = [key for key in then | now if then.get(key) != now.get(key) and key not in _MAY_DIFFER_ON_RESUMING]
    if changed:
        raise AlreadyExists(
            f"The unfinished run {name!r} cannot be resumed: "
            f"{'; '.join(f'its {key} was {then.get(key)!r}, not {now.get(key)!r}' for key in changed)}. "
            "Run it as before, or choose another name."
        )
