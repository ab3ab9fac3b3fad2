"""Parquet, as Hugging Face data sets come. Values keep their types, so a file gives the same cases as its JSON."""

import math
import os
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from typing import IO, Any

from arro3.io import read_parquet as open_batches

from ax_evals.formats.cases.columns import listed
from ax_evals.formats.cases.source import BadRow, Row, Source
from ax_evals.formats.unpack import check_unpacked_size

_MAGIC = b"PAR1"
# A batch is unpacked whole, and a case may be a megabyte.
_BATCH_ROWS = 64


def read_parquet(file: IO[bytes], source: Source) -> Iterator[Row]:
    """A row's number stands for its line."""
    number = size = 0
    ignored = {name.casefold() for name in source.options.ignore}
    for names, lists, batch_size in _batches(file, source):
        if len(columns := dict(zip(names, lists, strict=True))) < len(names):
            repeated = [name for name in columns if names.count(name) > 1]
            raise source.unreadable(f"more than one column is named {listed(repeated)}. Rename one.")
        check_unpacked_size(size := size + batch_size, source.name)
        # pandas saves a frame's row numbers under this name. Kept, one new row would change every case.
        columns.pop("__index_level_0__", None)
        for values in zip(*columns.values(), strict=True):
            number += 1
            named = zip(columns, values, strict=True)
            try:
                yield (
                    number,
                    {name: None if name.casefold() in ignored else _json(name, value) for name, value in named},
                )
            except BadRow as problem:
                yield number, problem


def _batches(file: IO[bytes], source: Source) -> Iterator[tuple[list[str], list[Any], int]]:
    file.seek(max(0, file.seek(0, os.SEEK_END) - len(_MAGIC)))
    if file.read() != _MAGIC:
        raise source.unreadable("not a readable Parquet file. It may be cut short, or a Git LFS pointer.")
    file.seek(0)
    try:
        for batch in open_batches(file, batch_size=_BATCH_ROWS):
            yield batch.column_names, [column.to_pylist() for column in batch.columns], batch.nbytes
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException:  # On some damage the library panics, which is no Exception.
        raise source.unreadable("not a readable Parquet file: it is damaged.") from None


def _json(column: str, value: Any) -> Any:
    match value:
        case float() if not math.isfinite(value):
            if math.isnan(value):  # How pandas writes a missing number.
                return None
            raise BadRow(f"{column!r} holds an infinite number, which JSON cannot store")
        case dict():
            return {name: _json(column, item) for name, item in value.items()}
        case [tuple(), *_]:  # A map comes as its pairs.
            return {str(name): _json(column, item) for name, item in value}
        case list():
            return [_json(column, item) for item in value]
        case date() | time():
            return value.isoformat()
        case Decimal() | timedelta():
            return str(value)
        case bytes():
            raise BadRow(f"{column!r} holds binary data, such as an image; leave it out with --ignore")
    return value
