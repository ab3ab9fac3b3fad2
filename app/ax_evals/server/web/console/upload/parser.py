"""The process that reads one uploaded file, with the code of `ax datasets import`.

It is given a `Job` on stdin, and answers with `Findings` on stdout. The file and the lines to import are unnamed
files that it inherits, so nothing of them is left behind, however it ends.
"""

import os
import re
import sys
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from hashlib import file_digest
from itertools import islice
from pathlib import Path
from typing import IO, Any

import msgspec

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases.read import read_rows
from ax_evals.formats.cases.source import ImportOptions, Source
from ax_evals.formats.cases.upload import Upload
from ax_evals.formats.unpack import open_unpacked

_MOST_COLUMNS = 100
_MOST_BAD_ROWS = 100
_MOST_CHARACTERS = 500
_ROWS_SEARCHED_FOR_COLUMNS = 1000
_SAMPLES = 5
_LARGEST_SAMPLE_BYTES = 2**18
_LIKELY_COLUMN = re.compile(r"columns seem to be '([^']+)'")


@dataclass(frozen=True)
class Job:
    folder: str
    name: str
    options: ImportOptions
    file_descriptor: int
    lines_descriptor: int
    memory_bytes: int
    seconds: int
    # Lines of the import whose places in the file are wanted.
    locate: list[int]


@dataclass
class Findings:
    digest: str = ""
    # Why the file cannot be imported, if so.
    problem: str | None = None
    bad_rows: list[str] = field(default_factory=list)
    rows: int = 0
    notes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    columns_by_role: dict[str, list[str]] = field(default_factory=dict)
    hashed_keys: int = 0
    without_expected: int = 0
    splits: dict[str, int] = field(default_factory=dict)
    # The first cases that are not bound for the test split.
    samples: list[dict[str, Any]] = field(default_factory=list)
    places: dict[int, str | None] = field(default_factory=dict)


class _Placed(msgspec.Struct):
    split: str | None = None
    split_if_new: str | None = None


def examine(path: Path, job: Job, lines: IO[bytes]) -> Findings:
    with path.open("rb") as file:
        found = Findings(file_digest(file, "sha256").hexdigest())

    def note_bad_row(problem: str) -> None:
        if len(found.bad_rows) < _MOST_BAD_ROWS:
            found.bad_rows.append(problem.removeprefix(f"{path} ")[:_MOST_CHARACTERS])

    try:
        with Upload(job.options, note_bad_row) as upload:
            try:
                upload.read([path])
            finally:
                _take_results(upload, job, lines, found)
    except InvalidArgument as error:
        found.problem = error.message[: 4 * _MOST_CHARACTERS]
    lines.seek(0)
    _tally(lines, found)
    found.columns = _columns(path, job.options)
    if not found.columns and (likely := _LIKELY_COLUMN.search(found.problem or "")):
        # A table's header is found by its input column. Any column will do to list the others.
        found.columns = _columns(path, replace(job.options, inputs=[likely[1]]))
    return found


def _take_results(upload: Upload, job: Job, lines: IO[bytes], found: Findings) -> None:
    """Also of a file with bad rows, so that the preview shows how the others were read."""
    lines.writelines(upload.chunks())
    found.places = {line: upload.origin(line) for line in job.locate}
    for report in upload.reports:
        found.rows, found.notes, found.columns_by_role = report.rows, report.notes, report.columns
        found.hashed_keys, found.without_expected = report.hashed_keys, report.without_expected


def _tally(lines: IO[bytes], found: Findings) -> None:
    splits: Counter[str] = Counter()
    decode = msgspec.json.Decoder(_Placed).decode
    for line in lines:
        placed = decode(line)
        if split := placed.split or placed.split_if_new:
            splits[split] += 1
            if split != "test" and len(found.samples) < _SAMPLES and len(line) < _LARGEST_SAMPLE_BYTES:
                found.samples.append(msgspec.json.decode(line) | {"split": split})
    found.splits = dict(splits)


def _columns(path: Path, options: ImportOptions) -> list[str]:
    """In the file's order, and also those that the import leaves out or cannot place."""
    names: dict[str, None] = {}
    source = Source(str(path), options)
    with suppress(InvalidArgument), open_unpacked(path) as file, closing(read_rows(file, source)) as rows:
        for _, row in islice(rows, _ROWS_SEARCHED_FOR_COLUMNS):
            if isinstance(row, dict):
                names |= dict.fromkeys(islice(row, _MOST_COLUMNS))
    return [name for name in names if len(name) <= _MOST_CHARACTERS][:_MOST_COLUMNS]


def _limit(job: Job) -> None:
    import resource

    os.nice(10)
    # The server also keeps the time, but it may be gone. A core dump would hold the cases.
    limits = {resource.RLIMIT_DATA: job.memory_bytes, resource.RLIMIT_CPU: job.seconds + 1, resource.RLIMIT_CORE: 0}
    for kind, most in limits.items():
        # It fails where a lower limit holds already, or the system has none of that kind.
        with suppress(ValueError):
            resource.setrlimit(kind, (most, most))


def main() -> None:
    job = msgspec.json.decode(sys.stdin.buffer.read(), type=Job)
    _limit(job)
    # The readers choose the format by a file's name, and quote that name in their messages.
    os.chdir(job.folder)
    path = Path(job.name)
    path.symlink_to(f"/dev/fd/{job.file_descriptor}")
    with os.fdopen(job.lines_descriptor, "r+b") as lines:
        sys.stdout.buffer.write(msgspec.json.encode(examine(path, job, lines)))


if __name__ == "__main__":
    main()
