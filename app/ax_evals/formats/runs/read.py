"""Recognizing a log from its content, whatever it is named."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from ax_evals.errors import InvalidArgument
from ax_evals.formats.runs import inspect_ai
from ax_evals.formats.runs.inspect_archive import read_inspect_archive
from ax_evals.formats.runs.junit import read_junit
from ax_evals.formats.runs.logs import FORMATS, LoggedRun
from ax_evals.formats.runs.promptfoo import is_promptfoo_output, is_promptfoo_row, read_promptfoo
from ax_evals.formats.runs.result_lines import read_result_lines
from ax_evals.formats.unpack import open_unpacked


def read_log(path: Path) -> list[LoggedRun]:
    with open_unpacked(path) as file:
        start = file.read(1024)
    if start.startswith(b"PK"):
        return [read_inspect_archive(path)]
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n").startswith(b"<"):
        with open_unpacked(path) as file:
            return [read_junit(str(path), _label(path), file)]
    return _read_json(path)


def _label(path: Path) -> str:
    """For a format that names no task or model, only the file's name tells its run from the next."""
    return Path(path.name.removesuffix(".gz")).stem


def _read_json(path: Path) -> list[LoggedRun]:
    source, label = str(path), _label(path)
    with _text(path) as text:
        first_line = next((line for line in text if line.strip()), "")
        if not first_line.lstrip().startswith(("{", "[")):
            raise InvalidArgument(f"{source} is {'not a log' if first_line else 'empty'}. Give {FORMATS}.")
        try:
            document, whole = inspect_ai.parse(first_line), not any(line.strip() for line in text)
        except ValueError:
            whole = True
            with _text(path) as again:
                document = inspect_ai.parse(again.read())

    if whole and inspect_ai.is_inspect_log(document):
        return [inspect_ai.read_inspect(source, document, lambda: document.get("samples") or ())]
    if whole and is_promptfoo_output(document):
        return read_promptfoo(source, document)
    if is_promptfoo_row(document):
        rows = [document] if whole else [row for _, row in _lines(path)]
        return read_promptfoo(source, {"results": {"results": rows}})

    rows = document if whole and isinstance(document, list) else [document]
    if not (rows and isinstance(rows[0], dict) and {"case_key", "status"} & {name.lower() for name in rows[0]}):
        raise InvalidArgument(f"{source} is not a log. Give {FORMATS}, where each has case_key and status.")
    if whole:
        with _text(path) as text:
            document = json.load(text)  # Parsed again, so that a NaN is refused and not kept as text.
        rows = document if isinstance(document, list) else [document]
        return [read_result_lines(source, label, lambda: ((f"row {n}", row) for n, row in enumerate(rows, 1)))]
    return [read_result_lines(source, label, partial(_lines, path))]


@contextmanager
def _text(path: Path) -> Iterator[IO[str]]:
    try:
        with open_unpacked(path) as file, io.TextIOWrapper(file, encoding="utf-8-sig") as text:
            yield text
    except UnicodeDecodeError:
        raise InvalidArgument(f"{path} is not UTF-8 text. Save it in that encoding.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{path} is not valid JSON: {error}.") from None


def _lines(path: Path) -> Iterator[tuple[str, Any]]:
    with _text(path) as text:
        for number, line in enumerate(text, 1):
            if line.strip():
                try:
                    yield f"line {number}", json.loads(line)
                except json.JSONDecodeError as error:
                    problem = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
                    raise InvalidArgument(f"{path}: line {number} is not valid JSON: {problem}.") from None
