"""Recording planned runs. Every step can be repeated, so an interrupted import resumes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import msgspec

from ax_evals.client import Case, Dataset, DatasetVersion, Run
from ax_evals.client.run_import.matching import Matches, VersionIndex, match
from ax_evals.client.run_import.own_dataset import publish_own_cases
from ax_evals.client.run_import.plan import PlannedRun
from ax_evals.client.sender import BATCH_RESULTS
from ax_evals.errors import AlreadyExists, AxError, InvalidArgument, NotFound
from ax_evals.records.runs import Run as RunRecord

NAMED_IN_MESSAGES = 20


@dataclass
class MatchedRun:
    plan: PlannedRun
    version: DatasetVersion
    matches: Matches
    earlier: RunRecord | None  # The run that an earlier import of this log made.
    splits: Mapping[str, str] = field(default_factory=dict)  # Of the version's cases, by key.

    @property
    def already_imported(self) -> bool:
        return self.earlier is not None and self.earlier["status"] != "running"


def match_runs(
    dataset: Dataset, plans: Sequence[PlannedRun], number: int | None, default: int, *, skip_unmatched: bool
) -> list[MatchedRun]:
    """Matches each log to the version named, else the one that an earlier import of it used, else `default`."""

    @cache
    def indexed(number: int) -> tuple[DatasetVersion, VersionIndex]:
        version = dataset.version(number)
        if not version.info["has_snapshot"]:
            return version, VersionIndex()
        # The cases are downloaded only if a log has inputs or answers to compare with them.
        if any(case.inputs or case.expected for plan in plans for case in plan.wanted.values()):
            return version, VersionIndex(_all_cases(version))
        return version, VersionIndex(splits=version.splits_by_key())

    matched = []
    for plan in plans:
        earlier = _earlier_run(dataset, plan, number)
        version, index = indexed(earlier["version"] if earlier else number or default)
        if version.info["has_snapshot"]:
            matches = match(plan.wanted, index)
        else:
            matches = Matches({identity: case.keys[0] for identity, case in plan.wanted.items() if case.own_key})
            matches.unmatched = [case.label for case in plan.wanted.values() if not case.own_key]
        run = MatchedRun(plan, version, matches, earlier, index.splits)
        if matches.unmatched and not run.already_imported and not (skip_unmatched and matches.keys):
            raise InvalidArgument(_unmatched_message(run, index))
        matched.append(run)
    return matched


def _all_cases(version: DatasetVersion) -> Iterator[Case]:
    decoder = msgspec.json.Decoder(Case)
    return (case for lines in version.export() for case in decoder.decode_lines(lines))


def match_to_own_cases(
    dataset: Dataset, plans: Sequence[PlannedRun], split: str, *, overwrite: bool
) -> list[MatchedRun]:
    earlier: list[RunRecord | None] = [None] * len(plans)
    with suppress(NotFound):
        earlier = [_earlier_run(dataset, plan, None) for plan in plans]
    matched = {
        plan.import_id: MatchedRun(plan, dataset.version(run["version"]), Matches(), run)
        for plan, run in zip(plans, earlier, strict=True)
        if run and run["status"] != "running"
    }
    if remaining := [plan for plan in plans if plan.import_id not in matched]:
        version, keys = publish_own_cases(dataset, remaining, split, overwrite=overwrite)
        splits = version.splits_by_key()
        unfinished = {plan.import_id: run for plan, run in zip(plans, earlier, strict=True)}
        for plan, run_keys in zip(remaining, keys, strict=True):
            matched[plan.import_id] = MatchedRun(plan, version, Matches(run_keys), unfinished[plan.import_id], splits)
    return [matched[plan.import_id] for plan in plans]


def record_run(matched: MatchedRun, *, events: bool, advance: Callable[[float], None]) -> RunRecord:
    plan, version = matched.plan, matched.version
    if matched.earlier:
        run = Run(version.client, version.dataset.eval_address, matched.earlier)
    else:
        name = plan.name_in(version.info["dataset_id"], version.number)
        run = version.start_run(
            name, metadata=plan.metadata, started_at=plan.log.started_at, scores_test=_scores_test(matched)
        )
    if run.info["status"] != "running":
        advance(plan.results)
        return run.info

    # If the version holds its cases, the server takes each result's split from them.
    left_out = ({"split"} if version.info["has_snapshot"] else set()) | (set() if events else {"events"})
    # Two handles take turns, so that the server checks one batch while the database stores the other.
    handles = (run, Run(version.client, version.dataset.eval_address, run.info))
    try:
        for number, (case, result) in enumerate(plan.log.samples()):
            if (key := matched.matches.keys.get(case.identity)) is not None:
                kept = {name: value for name, value in result.items() if name not in left_out}
                handles[number // BATCH_RESULTS % 2].add({"case_key": key, **kept})
            advance(1)
        handles[1].flush()
        return run.finish(plan.log.status, finished_at=plan.log.finished_at)
    except AlreadyExists:
        if not matched.earlier:
            raise
        # The interrupted import recorded different content, for example with --no-events. Start again from the log.
        _delete(handles)
        return record_run(replace(matched, earlier=None), events=events, advance=advance)
    except InvalidArgument as error:
        # This log can never be recorded whole, so there is nothing to resume.
        with suppress(AxError):
            _delete(handles)
        raise InvalidArgument(f"{plan.source}: {error.message}") from None


def _scores_test(matched: MatchedRun) -> bool:
    version, keys = matched.version, matched.matches.keys
    if not version.info["has_snapshot"]:  # Without one, each result states its own split.
        return any(
            case.identity in keys and result.get("split") == "test" for case, result in matched.plan.log.samples()
        )
    return any(matched.splits.get(key) == "test" for key in keys.values())


def _delete(handles: Sequence[Run]) -> None:
    for handle in handles:  # Otherwise their queues would go on being sent to a run that is gone.
        with suppress(AxError):
            handle.flush()
    handles[0].client.call("eval_run_delete", **handles[0].address)


def some(names: Sequence[str]) -> str:
    more = len(names) - NAMED_IN_MESSAGES
    return ", ".join(names[:NAMED_IN_MESSAGES]) + (f" and {more:,} more" if more > 0 else "")


def _earlier_run(dataset: Dataset, plan: PlannedRun, number: int | None) -> RunRecord | None:
    runs = dataset.client.rows("eval_runs", RunRecord, **dataset.address, metadata={"import_id": plan.import_id})
    return next((run for run in runs if number in (None, run["version"])), None)


def _unmatched_message(run: MatchedRun, index: VersionIndex) -> str:
    unmatched = run.matches.unmatched
    lines = [
        f"{run.plan.source}: version {run.version.number} has no match for {len(unmatched):,} of "
        f"{len(run.plan.wanted):,} cases, so nothing was imported: {some(unmatched)}."
    ]
    if hidden := index.hidden:
        lines.append(f"Its hidden test cases ({hidden:,}) match by key alone. Their inputs could not be checked.")
    skip = ", leave these out with --skip-unmatched," if run.matches.keys else ""
    lines.append(f"Name another --version{skip} or publish the log's own cases with --create-dataset.")
    return "\n".join(lines)
