"""Reading a form that sends a file."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import TypeVar

from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from ax_evals.errors import InvalidArgument, PermissionDenied
from ax_evals.server.core.spool import within_share
from ax_evals.server.settings import KIB
from ax_evals.server.web.bodies import stream_import
from ax_evals.server.web.console.forms import reading
from ax_evals.server.web.sign_in import sessions
from ax_evals.server.web.state import Request, state_of

T = TypeVar("T")
_MAX_FIELD_BYTES = 8 * KIB


def takes_file(handler: T) -> T:
    """Marks a page whose form may be as large as an import. Put it below the page's other decorators."""
    vars(handler)["takes_file"] = True
    return handler


def sends_file(request: Request, endpoint: object) -> bool:
    return hasattr(endpoint, "takes_file") and request.headers.get("content-type", "").startswith("multipart/form-data")


async def read_form(request: Request, held: ExitStack) -> FormData:
    """The text fields. The file becomes the state's `file`, which has no name on disk and goes when `held` closes."""
    reading.refuse_other_sites(request)
    caller = state_of(request).get("caller")
    if caller is None or sessions.is_locked(caller):
        raise PermissionDenied("You are not signed in here, so the file was not read. Sign in, then try again.")

    async def parse(chunks: AsyncIterator[bytes]) -> FormData:
        stream = within_share(chunks, request.state["service"].capacity, held, caller.holder)
        limits = {"max_files": 1, "max_fields": reading.MAX_FIELDS, "max_part_size": _MAX_FIELD_BYTES}
        try:
            return await MultiPartParser(request.headers, stream, **limits).parse()
        except MultiPartException:
            raise InvalidArgument(reading.UNREADABLE) from None

    parts = (await stream_import(request, parse)).multi_items()
    for _, part in parts:
        if isinstance(part, UploadFile):
            held.callback(part.file.close)
            request.state["file"] = part
    return FormData([(name, part) for name, part in parts if isinstance(part, str)])
