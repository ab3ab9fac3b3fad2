"""A first pass over the logs, which finds what is wrong with them before anything is written."""

import hashlib
import re
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ax_evals.client.records import encode
from ax_evals.client.run_import.matching import Wanted
from ax_evals.errors import InvalidArgument
from ax_evals.formats.runs.logs import LoggedRun, LogOptions
from ax_evals.formats.runs.read import read_log
from ax_evals.hashing import canon


@dataclass
class PlannedRun:
    source: Path
    log: LoggedRun
    import_id: str  # The same for the same file, name and metadata. It is how a second import finds the first.
    name: str | None
    metadata: dict[str, str]
    results: int = 0
    wanted: dict[Hashable, Wanted] = field(default_factory=dict)

    def name_in(self, dataset_id: str, version: int) -> str:
        suffix = hashlib.sha256(canon([self.import_id, dataset_id, version])).hexdigest()[:8]
        return self.name or f"{_slug(self.log.label)}-{suffix}"


def plan_runs(
    paths: Iterable[Path], name: str | None, metadata: Mapping[str, str], options: LogOptions
) -> list[PlannedRun]:
    # The refusal is made after the block, when what was read has been freed.
    with suppress(MemoryError):
        return _plan_runs(paths, name, metadata, options)
    raise InvalidArgument(
        "There is not enough memory to read these logs, so nothing was imported. "
        "Import fewer results at a time, or leave out a huge one."
    )


def _plan_runs(
    paths: Iterable[Path], name: str | None, metadata: Mapping[str, str], options: LogOptions
) -> list[PlannedRun]:
    by_content: dict[str, Path] = {}
    for path in paths:
        if not path.is_file() and path.exists():
            raise InvalidArgument(f"{path} is not a file. Name the logs themselves, as in logs/*.eval.")
        with path.open("rb") as file:
            by_content.setdefault(hashlib.file_digest(file, "sha256").hexdigest(), path)

    plans = []
    for digest, path in by_content.items():
        logs = read_log(path, options)
        if not logs:
            raise InvalidArgument(f"{path} holds no results.")
        for place, log in enumerate(logs):
            if options.scorers and log.metadata.get("harness") != "inspect":
                raise InvalidArgument(f"--scorer is for Inspect AI logs, and {path} is not one.")
            # Each of these makes another run of the same file.
            choices = [choice for choice in (sorted(options.scorers), options.sheet) if choice]
            import_id = hashlib.sha256(canon([digest, place, name, dict(metadata), *choices])).hexdigest()[:32]
            plans.append(PlannedRun(path, log, import_id, name, {**log.metadata, **metadata, "import_id": import_id}))

    if name and len(plans) > 1:
        labels = [_slug(plan.log.label) for plan in plans]
        for plan, label in zip(plans, labels, strict=True):
            plan.name = f"{name}-{label}" + (f"-{plan.import_id[:8]}" if labels.count(label) > 1 else "")
    for plan in plans:
        _survey(plan)
    return plans


def _survey(plan: PlannedRun) -> None:
    trials = set()
    for case, result in plan.log.samples():
        if case.identity not in plan.wanted:
            if case.input is not None or case.expected is not None:
                encode([case.input, case.expected], f"{plan.source}: {case.label}")
            plan.wanted[case.identity] = Wanted.of(case)
        if (trial := (case.identity, result.get("trial", 1))) in trials:
            raise InvalidArgument(f"{plan.source}: {case.label} has trial {trial[1]} twice.")
        trials.add(trial)
    plan.results = len(trials)
    if not trials:
        raise InvalidArgument(f"{plan.source} holds no results.")


def _slug(label: str) -> str:
    return re.sub(r"[^\w.]+", "-", label).strip("-")[:100] or "run"
