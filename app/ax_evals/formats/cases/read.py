"""Opens a case file with the reader for its format."""

import io
import json
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, TextIO

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases.nested import nested_rows
from ax_evals.formats.cases.read_csv import read_csv
from ax_evals.formats.cases.read_json import read_json
from ax_evals.formats.cases.source import Row, Source

_ZIP_MAGIC = b"PK\x03\x04"
_PARQUET_MAGIC = b"PAR1"
_LINES = (".jsonl", ".ndjson")
_JSON = (".json", *_LINES)
_YAML = (".yaml", ".yml")
_TABS = (".tsv", ".tab")
_BY_CONTENT = ("", ".txt")


def read_rows(file: IO[bytes], source: Source) -> Generator[Row, None, None]:
    """The rows of an unpacked, seekable file."""
    with closing(_outer_rows(file, source)) as rows:
        if path := source.options.rows:
            yield from ((line, inner) for line, row in rows for inner in nested_rows(row, path.split(".")))
        else:
            yield from rows


def _outer_rows(file: IO[bytes], source: Source) -> Generator[Row, None, None]:
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    start = file.read(4)
    file.seek(0)
    if start == _PARQUET_MAGIC or suffix == ".parquet":
        from ax_evals.formats.cases.read_parquet import read_parquet

        yield from read_parquet(file, source)
        return
    if start == _ZIP_MAGIC or suffix == ".xlsx":
        from ax_evals.formats.cases.read_xlsx import read_xlsx

        yield from read_xlsx(file, source)
        return
    if suffix not in (".csv", *_TABS, *_JSON, *_YAML, *_BY_CONTENT):
        raise source.unreadable(
            f"cannot read {suffix} files. Save it as .jsonl, .json, .csv, .tsv, .yaml, .xlsx or .parquet."
        )

    # This tells UTF-16 and UTF-32 by their byte order mark, and takes anything else for UTF-8.
    encoding = source.options.encoding or json.detect_encoding(start)
    try:
        text = io.TextIOWrapper(file, encoding="utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding)
    except LookupError:
        raise InvalidArgument(f"--encoding {encoding} is not known. Try cp1252, utf-16 or shift_jis.") from None
    try:
        yield from _text_rows(text, suffix, source)
    except UnicodeError:
        raise _wrong_encoding(source) from None
    finally:
        text.detach()


def _text_rows(text: TextIO, suffix: str, source: Source) -> Iterator[Row]:
    start = text.read(1024)
    text.seek(0)
    if suffix in _YAML:
        from ax_evals.formats.cases.read_yaml import read_yaml

        return read_yaml(text, source)
    if suffix in _JSON or (suffix in _BY_CONTENT and start.lstrip().startswith(("{", "["))):
        return read_json(text, source, named_as_lines=suffix in _LINES)
    return read_csv(text, source, "\t" if suffix in _TABS else ",")


def _wrong_encoding(source: Source) -> InvalidArgument:
    return source.unreadable(
        f"the file is not {source.options.encoding or 'utf-8'} text. Name its encoding with --encoding "
        "(Excel on Windows writes cp1252), or save it as UTF-8."
    )
