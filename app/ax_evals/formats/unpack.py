"""Opening users' files, with a bound on what they unpack to."""

import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from ax_evals.errors import InvalidArgument

LIMIT_VARIABLE = "AX_MAX_IMPORT_BYTES"

_DEFAULT_LIMIT = 2**30
_CHUNK = 2**20
_GZIP_MAGIC = b"\x1f\x8b"


def limit_setting(variable: str, default: int, unit: str) -> int:
    setting = os.environ.get(variable) or str(default)
    if not setting.isdecimal():
        raise InvalidArgument(f"{variable} must be a number of {unit}.")
    return int(setting)


def unpacked_limit() -> int:
    return limit_setting(LIMIT_VARIABLE, _DEFAULT_LIMIT, "bytes")


def check_unpacked_size(size: int, name: object) -> None:
    if size > (limit := unpacked_limit()):
        raise InvalidArgument(
            f"{name} is past the import limit of {limit:,} bytes, unpacked ({LIMIT_VARIABLE}). Import it in parts."
        )


def capped(stream: IO[bytes] | io.BufferedIOBase, name: object) -> Iterator[bytes]:
    """The stream in chunks, refused as soon as it passes the limit."""
    size = 0
    while chunk := stream.read(_CHUNK):
        size += len(chunk)
        check_unpacked_size(size, name)
        yield chunk


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    """A seekable stream of the file's bytes, unpacked if it is gzip whatever its name, and within the limit."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            file.writelines(capped(pipe, path))
        check_unpacked_size(file.seek(0, os.SEEK_END), path)
        file.seek(0)
        is_gzip = file.read(2) == _GZIP_MAGIC
        file.seek(0)
        if is_gzip:
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))
            # Unpacking alone is far faster than parsing, so a dry pass refuses an oversized file quickly.
            try:
                for _ in capped(file, path):
                    pass
            except (EOFError, gzip.BadGzipFile, zlib.error):
                raise InvalidArgument(f"{path} is a damaged or incomplete gzip file.") from None
            file.seek(0)
        yield file


def fraction_read(file: IO[bytes]) -> float:
    """How far into the stored file, packed or not, a stream from `open_unpacked` has come."""
    return os.lseek(file.fileno(), 0, os.SEEK_CUR) / max(os.fstat(file.fileno()).st_size, 1)
