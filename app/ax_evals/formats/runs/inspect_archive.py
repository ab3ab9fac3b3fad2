"""Inspect AI's `.eval` log: a zip archive with a member for each sample."""

import io
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ax_evals.errors import InvalidArgument
from ax_evals.formats.runs import inspect_ai
from ax_evals.formats.runs.logs import FORMATS, Json, LoggedRun, LogOptions, shaped_as
from ax_evals.formats.unpack import check_unpacked_size

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_SAMPLE_MEMBER = re.compile(r"samples/(?P<id>.*)_epoch_(?P<epoch>\d+)\.json", re.DOTALL)


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(sum(member.file_size for member in archive.infolist()), str(path))
            yield archive
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, ValueError) as error:
        raise InvalidArgument(f"{path} is a damaged or unfinished archive: {error}.") from None


def _member(archive: zipfile.ZipFile, name: str) -> Json:
    with archive.open(name) as packed, closing(io.BytesIO()) as unpacked:
        # Read in small steps, so that a file that understates its size is cut off there and fails its checksum.
        shutil.copyfileobj(packed, unpacked, 4096)
        member: Json = inspect_ai.DECODER.decode(unpacked.getvalue().decode("utf-8-sig"))
        return member


def read_inspect_archive(path: Path, options: LogOptions) -> LoggedRun:
    with _archive(path) as archive, shaped_as(inspect_ai.KIND, str(path)):
        names = set(archive.namelist())  # A retried sample is written twice, and the later member counts.
        header_name = next((name for name in ("header.json", "_journal/start.json") if name in names), None)
        if header_name is None:
            raise InvalidArgument(f"{path} is a zip archive, but not a log. Give {FORMATS}.")
        header = _member(archive, header_name)
        order = {str(key): place for place, key in enumerate(header["eval"]["dataset"].get("sample_ids") or ())}

    def place(member: re.Match[str]) -> tuple[int, int, str, int]:
        return order.get(member["id"], len(order)), len(member["id"]), member["id"], int(member["epoch"])

    members = sorted(filter(None, map(_SAMPLE_MEMBER.fullmatch, names)), key=place)

    def samples() -> Iterator[Json]:
        with _archive(path) as archive:
            for member in members:
                yield _member(archive, member.string)

    return inspect_ai.read_inspect(str(path), header, samples, options)
