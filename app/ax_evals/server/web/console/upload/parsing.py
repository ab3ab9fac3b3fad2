"""Has an uploaded file read in a process of its own, so that no file can stall or exhaust the server."""

import asyncio
import math
import os
import re
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory
from typing import IO

import msgspec
from starlette.datastructures import UploadFile

from ax_evals.errors import InvalidArgument, Unavailable
from ax_evals.formats.cases.source import ImportOptions
from ax_evals.formats.unpack import LIMIT_VARIABLE
from ax_evals.server.settings import Settings
from ax_evals.server.web.console.upload import parser

_MOST_AT_ONCE = 2
_POLL_SECONDS = 0.05
# The parser handles untrusted files, so it is given none of the server's secrets.
_PASSED_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "HOME", "LD_LIBRARY_PATH", "TMPDIR")
_OTHERWISE = "Save it as CSV, upload it in parts, or import it with the ax command."

# The organizations for which this worker is having a file read.
_reading_for: set[str] = set()


async def parse(
    org_id: str,
    upload: UploadFile,
    options: ImportOptions,
    lines: IO[bytes],
    settings: Settings,
    locate: Sequence[int] = (),
) -> parser.Findings:
    """Writes the lines to import to `lines`, an empty file."""
    descriptor = upload.file.fileno()
    await upload.seek(0)
    async with _turn(org_id, settings):
        with TemporaryDirectory() as folder:
            job = parser.Job(
                folder=folder,
                name=_safe_name(upload.filename or ""),
                options=options,
                file_descriptor=descriptor,
                lines_descriptor=lines.fileno(),
                memory_bytes=settings.parse_memory_bytes,
                seconds=math.ceil(settings.parse_timeout),
                locate=list(locate),
            )
            return msgspec.json.decode(await _run(job, settings), type=parser.Findings)


@asynccontextmanager
async def _turn(org_id: str, settings: Settings) -> AsyncIterator[None]:
    """An organization gets one turn at a time, so that it cannot take them all."""
    for _ in range(math.ceil(settings.pool_timeout / _POLL_SECONDS)):
        if org_id not in _reading_for and len(_reading_for) < _MOST_AT_ONCE:
            break
        await asyncio.sleep(_POLL_SECONDS)
    else:
        raise Unavailable("The server is busy reading other files. Try again in a moment.")
    _reading_for.add(org_id)
    try:
        yield
    finally:
        _reading_for.remove(org_id)


def _safe_name(name: str) -> str:
    return re.sub(r"[^\w. ()-]", "_", name)[-60:].lstrip(".") or "file"


async def _run(job: parser.Job, settings: Settings) -> bytes:
    environment = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
    # With -P it imports nothing from its working folder, where a file has a name that the user chose.
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-X", "utf8", "-m", parser.__name__),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,  # A traceback may quote a case.
        pass_fds=(job.file_descriptor, job.lines_descriptor),
        env=environment | {LIMIT_VARIABLE: str(settings.max_import_bytes)},
    )
    try:
        async with asyncio.timeout(settings.parse_timeout):
            answer, _ = await process.communicate(msgspec.json.encode(job))
    except TimeoutError:
        limit = f"{settings.parse_timeout:g} seconds (AX_PARSE_TIMEOUT)"
        raise InvalidArgument(f"The file could not be read within {limit}. {_OTHERWISE}") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        limit = f"{settings.parse_memory_bytes / 2**20:,.0f} MiB of memory (AX_PARSE_MEMORY_BYTES)"
        raise InvalidArgument(f"The file is damaged, or needs more than {limit} to read. {_OTHERWISE}")
    return answer
