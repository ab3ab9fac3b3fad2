"""Checks every row of an import, and spools the lines to send. Nothing is sent unless all are good."""

import tempfile
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import msgspec

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases.columns import ColumnMap, listed, map_columns, plain
from ax_evals.formats.cases.convert import Converter, key_text, truth
from ax_evals.formats.cases.read import read_rows
from ax_evals.formats.cases.report import FileReport, Problems
from ax_evals.formats.cases.source import BadRow, ImportOptions, Source
from ax_evals.formats.keys import KeyTable
from ax_evals.formats.unpack import check_unpacked_size, fraction_read, open_unpacked

_CHUNK = 2**18
_PROGRESS_EVERY = 2000


class Upload:
    def __init__(self, options: ImportOptions, tell_problem: Callable[[str], None]) -> None:
        self.reports: list[FileReport] = []
        self.size = 0
        self.redacted_replaced = 0
        """Redacted rows that are not sent, because another file holds the real case."""
        self._options = options
        self._converter = Converter(options)
        self._problems = Problems(tell_problem)
        self._encode = msgspec.json.Encoder().encode
        self._seen = KeyTable()
        self._columns_seen: set[str] = set()
        self._source_lines = array("I")
        self._file_starts: list[int] = []
        self._spool = tempfile.TemporaryFile(buffering=_CHUNK)  # noqa: SIM115
        self._redacted = tempfile.TemporaryFile()  # noqa: SIM115

    def read(self, paths: Sequence[Path], advance: Callable[[float], None] = lambda files: None) -> None:
        """`advance` is given the fraction of a file that has been read since its last call."""
        if len({path.resolve() for path in paths}) < len(paths):
            raise InvalidArgument("A file is named twice.")
        try:
            for path in paths:
                self._read_file(path, advance)
        finally:
            self._problems.flush()
        if count := self._problems.count:
            raise InvalidArgument(f"{count:,} {'row is' if count == 1 else 'rows are'} bad, so nothing was imported.")
        self._check_flags()
        self._redacted.seek(0)
        for line in self._redacted:
            if self._seen.add(msgspec.json.decode(line)["case_key"], 1):
                self.redacted_replaced += 1
            else:
                self._spool.write(line)
        self.size = self._spool.tell()
        check_unpacked_size(self.size, "The import")

    def chunks(self) -> Iterator[bytes]:
        self._spool.seek(0)
        while chunk := self._spool.read(_CHUNK):
            yield chunk

    def origin(self, sent_line: int) -> str | None:
        """Where a line of the upload, counted from 1, stands in the user's files."""
        if not 0 < sent_line <= len(self._source_lines):
            return None
        report = self.reports[bisect_right(self._file_starts, sent_line - 1) - 1]
        return f"{report.file} line {self._source_lines[sent_line - 1]}"

    def _read_file(self, path: Path, advance: Callable[[float], None]) -> None:
        source = Source(str(path), self._options)
        report = FileReport(source.name, notes=source.notes)
        self.reports.append(report)
        self._file_starts.append(len(self._source_lines))

        @lru_cache(maxsize=256)
        def columns_of(names: tuple[str, ...]) -> ColumnMap:
            columns = map_columns(dict.fromkeys(names), source)
            report.add_columns(columns)
            self._columns_seen |= set(map(plain, names)) & set(map(plain, self._optional_columns()))
            return columns

        with open_unpacked(path) as file, closing(read_rows(file, source)) as rows:
            done = 0.0
            for line, row in rows:
                report.rows += 1
                try:
                    self._add(line, row, columns_of, source, report)
                except BadRow as problem:
                    self._problems.add(source.name, line, str(problem))
                except RecursionError:
                    self._problems.add(source.name, line, "the row is nested too deeply")
                else:
                    self._problems.flush()
                if report.rows % _PROGRESS_EVERY == 0:
                    check_unpacked_size(self._spool.tell(), "The import")
                    before, done = done, fraction_read(file)
                    advance(done - before)
        if not report.rows:
            raise source.unreadable("the file holds no cases.")
        advance(1 - done)

    def _add(
        self,
        line: int,
        row: Any,
        columns_of: Callable[[tuple[str, ...]], ColumnMap],
        source: Source,
        report: FileReport,
    ) -> None:
        if not isinstance(row, dict):
            raise row if isinstance(row, BadRow) else BadRow("a case must be an object with named fields")
        if row.get("redacted_held_out") is True or (row.get("erased") is True and "redacted_held_out" in row):
            return self._add_redacted(row.get("case_key"), report)
        columns = columns_of(tuple(row))
        # In a spreadsheet, the marker is text and may be in any case.
        if columns.redacted and truth(row[columns.redacted], columns.redacted, default=False):
            return self._add_redacted(row[columns.key] if columns.key else None, report)
        case = self._converter.case(row, columns, source.is_table)
        encoded = self._encode(case)
        if earlier := self._seen.add(case.case_key, len(self._source_lines) + 1):
            raise BadRow(f"the key {case.case_key[:80]!r} is also on {self.origin(earlier)}")
        self._spool.write(encoded + b"\n")
        self._source_lines.append(line)
        report.splits[case.split or "by ratio"] += 1
        report.hashed_keys += columns.key is None or self._converter.is_hashed(case.case_key)
        report.without_expected += case.expected is None
        return None

    def _add_redacted(self, key: Any, report: FileReport) -> None:
        key = key if key and isinstance(key, str) else key_text(key)
        self._redacted.write(self._encode({"case_key": key, "redacted_held_out": True}) + b"\n")
        report.splits["redacted"] += 1

    def _optional_columns(self) -> list[str]:
        return [*self._options.expected, *self._options.tags, *self._options.ignore]

    def _check_flags(self) -> None:
        """A row may lack one of these columns. If every row does, the flag is misspelt."""
        if self._source_lines and (
            unknown := [n for n in self._optional_columns() if plain(n) not in self._columns_seen]
        ):
            known = {name: None for report in self.reports for names in report.columns.values() for name in names}
            raise InvalidArgument(f"No row has a column {listed(unknown)}. The columns are {listed(known)}.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._spool.close()
        self._redacted.close()
