"""Streams a file of cases into the draft, in batches, within one transaction."""

import asyncio
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Annotated, Literal

from pydantic import Field

from ax_evals.errors import InvalidArgument
from ax_evals.records.datasets import ImportCounts, Split
from ax_evals.records.envelopes import Record
from ax_evals.server.core import json_values
from ax_evals.server.core.access import Scope
from ax_evals.server.core.arguments import OMITTED, Values, validate
from ax_evals.server.core.call import Call
from ax_evals.server.core.db.session import as_shape
from ax_evals.server.core.fields import Label, Tags
from ax_evals.server.core.operation import operation
from ax_evals.server.core.pacing import paced, worked_on
from ax_evals.server.datasets.draft.editing import BulkWrite
from ax_evals.server.datasets.draft.revision import ExpectedRevision, lock_reviewed_draft
from ax_evals.server.datasets.draft.store import Incoming, NewCase, upsert_cases
from ax_evals.server.heldout.redaction import MARKER
from ax_evals.server.settings import Settings

_BATCH_CASES = 500
_BATCH_BYTES = 2**19
_PROBLEMS_SHOWN = 100


class CasesImport(BulkWrite):
    sync: Annotated[bool, Field(description="Overwrite, and deactivate the cases that the file lacks")] = False
    dry_run: Annotated[bool, Field(description="Count what would change, and change nothing")] = False
    expected_draft_revision: ExpectedRevision = None


class RedactedRow(Values):
    case_key: Label
    split: Split = OMITTED
    tags: Tags = OMITTED
    active: bool = OMITTED
    redacted_held_out: Literal[True]


@dataclass
class Batch:
    lines_by_key: dict[str, int] = field(default_factory=dict)
    cases: list[Incoming] = field(default_factory=list)
    size: int = 0


@operation(Scope.DATASETS, effect="changes", idempotent=True, tool=False, body="upload", bulk=True)
async def dataset_cases_import(call: Call, args: CasesImport) -> Record[ImportCounts]:
    """Writes any number of draft cases, all or nothing. The arguments go in the query string, and the body is JSON
    Lines: on each line a whole case, as dataset_cases_upsert takes it. In place of split, a line may give
    split_if_new, which never moves an existing case. Redacted and erased rows are skipped, and count as
    present for sync."""
    if call.upload is None:
        raise InvalidArgument("The cases go in the request's body, as JSON Lines.")
    await lock_reviewed_draft(call, args.expected_draft_revision, "imported")
    await call.execute("import_begin")
    counts: Counter[str] = Counter()

    # The next batch is prepared while PostgreSQL writes this one.
    batches = _batches(call.upload, call.settings)
    batch = await anext(batches, None)
    if batch is None:
        raise InvalidArgument("The body holds no case. Send JSON Lines, one case a line.")
    while batch:
        writing = asyncio.ensure_future(_write(call, args, batch))
        try:
            batch = await anext(batches, None)
        except asyncio.CancelledError:
            writing.cancel()
            raise
        finally:
            counts.update(await writing)

    if args.sync:
        counts["deactivated"] = await call.execute("import_deactivate_missing")
    if args.dry_run:
        await call.execute("import_undo")
    return {"record": as_shape(ImportCounts, {name: counts[name] for name in ImportCounts.__annotations__})}


async def _write(call: Call, args: CasesImport, batch: Batch) -> Counter[str]:
    if repeated := await call.value("import_note_keys", case_key=list(batch.lines_by_key)):
        line = batch.lines_by_key[repeated]
        raise _bad_lines({line: _repeated(repeated, line)})
    counts = await upsert_cases(
        call, batch.cases, overwrite=args.overwrite or args.sync, allow_split_change=args.allow_split_change
    )
    counts["skipped"] = len(batch.lines_by_key) - len(batch.cases)
    return counts


async def _batches(file: IO[bytes], settings: Settings) -> AsyncIterator[Batch]:
    """After one bad line nothing more is written, but the reading goes on, to report the other bad lines too."""
    batch = Batch()
    problems: dict[int, InvalidArgument] = {}
    if file.read(len(BOM_UTF8)) != BOM_UTF8:
        file.seek(0)
    lines = iter(partial(file.readline, settings.max_request_bytes + 1), b"")
    async for number, line in paced(enumerate(lines, 1)):
        if line.isspace():
            continue
        try:
            json_values.check_size(len(line), f"Line {number}", "max_request_bytes", settings)
        except InvalidArgument as too_long:
            raise _bad_lines({number: too_long}) from None
        try:
            key, case = await worked_on(line, partial(_read_line, line, number, settings))
            if batch.lines_by_key.setdefault(key, number) != number:
                raise _repeated(key, number)
        except InvalidArgument as problem:
            problems[number] = InvalidArgument(problem.message)  # Its traceback would keep the parsed line in memory.
            if len(problems) == _PROBLEMS_SHOWN:
                raise _bad_lines(problems, "Later lines were not checked.") from None
            continue
        if case:
            batch.cases.append(case)
        batch.size += len(line)
        if len(batch.lines_by_key) == _BATCH_CASES or batch.size > _BATCH_BYTES:
            if not problems:
                yield batch
            batch = Batch()
    if problems:
        raise _bad_lines(problems)
    if batch.lines_by_key:
        yield batch


def _read_line(line: bytes, number: int, settings: Settings) -> tuple[str, Incoming | None]:
    where = f"Line {number}"
    row = json_values.parse(line, where, settings)
    if not isinstance(row, dict):
        raise InvalidArgument(f"{where} must be a JSON object.")
    if row.get("erased") is True:
        row = {"case_key": row.get("case_key"), MARKER: True}
    if row.get(MARKER):
        return validate(RedactedRow, row, settings, f"{where}: ").case_key, None
    row.pop(MARKER, None)
    keeps_split = "split_if_new" in row and "split" not in row
    if keeps_split:
        row["split"] = row.pop("split_if_new")
    case = Incoming.of(validate(NewCase, row, settings, f"{where}: "), f"{where}: the case", settings)
    case.keeps_split = keeps_split
    return case.write.case_key, case


def _repeated(key: str, line: int) -> InvalidArgument:
    return InvalidArgument(f"Line {line}: case_key {key!r} is on an earlier line too. Give each key once.")


def _bad_lines(problems: dict[int, InvalidArgument], advice: str = "") -> InvalidArgument:
    """One error for all the bad lines. Each of their messages starts with "Line N"."""
    error = InvalidArgument("\n".join([*(problem.message for problem in problems.values()), advice]).rstrip())
    error.advice = advice
    error.lines = {number: problem.message.removeprefix(f"Line {number}") for number, problem in problems.items()}
    return error
