"""Recognizing a log from its content, whatever it is named."""

from pathlib import Path

from ax_evals.errors import InvalidArgument
from ax_evals.formats.runs.inspect_archive import read_inspect_archive
from ax_evals.formats.runs.json_logs import read_json_log
from ax_evals.formats.runs.junit import read_junit
from ax_evals.formats.runs.logs import FORMATS, LoggedRun, LogOptions
from ax_evals.formats.runs.result_sheet import SUFFIXES, read_result_sheet
from ax_evals.formats.unpack import open_unpacked

_USUAL = LogOptions()
_MARKS_AND_SPACES = b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n"


def read_log(path: Path, options: LogOptions = _USUAL) -> list[LoggedRun]:
    # For a format that names no task or model, only the file's name tells its run from the next.
    name = Path(path.name.removesuffix(".gz"))
    with open_unpacked(path) as file:
        start = file.read(1024).lstrip(_MARKS_AND_SPACES)
    if start.startswith(b"PK\x03\x04") and name.suffix.lower() != ".xlsx":
        return [read_inspect_archive(path, options)]
    if start.startswith(b"<"):
        with open_unpacked(path) as file:
            return [read_junit(str(path), name.stem, file)]
    if start.startswith((b"{", b"[")):
        return read_json_log(path, name.stem, options)
    if start and name.suffix.lower() in SUFFIXES:
        return [read_result_sheet(path, name.stem, options)]
    raise InvalidArgument(f"{path} is {'not a log' if start else 'empty'}. Give {FORMATS}.")
