"""Uploading a file of cases: a preview, and then the import.

The server keeps nothing between the two. The browser sends the file each time, so any replica can answer.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

from starlette.datastructures import FormData, UploadFile
from starlette.responses import Response

from ax_evals.errors import Aborted, AlreadyExists, AxError, FailedPrecondition, InvalidArgument
from ax_evals.records.datasets import ImportCounts
from ax_evals.server.core.json_values import decode
from ax_evals.server.core.operation import Payload
from ax_evals.server.heldout.redaction import MARKER
from ax_evals.server.web.console.calls import require_role_for
from ax_evals.server.web.console.formats import counted
from ax_evals.server.web.console.forms.files import takes_file
from ax_evals.server.web.console.forms.reading import field
from ax_evals.server.web.console.links import link
from ax_evals.server.web.console.merging import fingerprint
from ax_evals.server.web.console.pages import redirect
from ax_evals.server.web.console.place import Place, placed
from ax_evals.server.web.console.upload.choices import Choices, in_form_words
from ax_evals.server.web.console.upload.parser import Findings
from ax_evals.server.web.console.upload.parsing import parse
from ax_evals.server.web.state import state_of

_CHUNK_BYTES = 2**18
_STALE = "The file, your choices or the draft changed after the preview, so nothing was imported. Check this new one."


@dataclass
class Preview:
    found: Findings | None = None
    # What the import would do, and a fingerprint of all that this rests on. Both are set only if it can go ahead.
    counts: Payload | None = None
    fingerprint: str = ""


@placed
@takes_file
async def upload_cases(place: Place) -> Response:
    choices, preview, error = Choices.of(state_of(place.request).get("form") or FormData()), Preview(), None
    if place.request.method == "POST":
        try:
            if imported := await _preview_or_import(place, choices, preview):
                return redirect(link(f"{place.dataset_path()}/upload", **imported))
        except AxError as refusal:
            error = refusal
    done = {name: int(text) for name in ImportCounts.__annotations__ if _is_count(text := place.query.get(name, ""))}
    problem = error and in_form_words(error.message)
    status = error.status if error else 200
    return place.render(
        "datasets/upload.html",
        status,
        choices=choices,
        preview=preview,
        done=done,
        problem=problem,
        worded=in_form_words,
    )


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 10


async def _preview_or_import(place: Place, choices: Choices, preview: Preview) -> Payload | None:
    """The counts, if it imported. Otherwise it fills in `preview` as far as it gets."""
    upload, options = _accepted_file(place), choices.options()
    # Only the import button sends a form's id, so a preview is never stored as the outcome of a form.
    wants_import = bool(field(place.request, "form_id"))
    with TemporaryFile() as lines:
        preview.found = found = await parse(
            place.ids["org_id"], upload, options, lines, place.request.state["settings"]
        )
        found.samples = await _safe_samples(place, found.samples)
        if found.problem:
            raise InvalidArgument(found.problem)
        basis = [found.digest, upload.filename, options, choices.existing, choices.allow_split_change]
        # Reading the file can take minutes, so the draft's revision is read after it.
        revision = await _draft_revision(place)
        try:
            if wants_import and field(place.request, "previewed") == fingerprint(repr([*basis, revision])):
                with suppress(Aborted):
                    return await _import(place, lines, choices, reviewed=revision)
                revision = await _draft_revision(place)
            counts = await _import(place, lines, choices, reviewed=None)
        except AxError as error:
            if error.lines:
                found.bad_rows = await _located(place, upload, choices, error.lines)
                raise InvalidArgument("Some rows are bad, so nothing was imported.") from None
            raise _reworded(error) from None
    if counts["updated"] and choices.existing == "keep":
        differing = counted(counts["updated"], "case")
        raise AlreadyExists(f"The draft has other values for {differing} here. To go on, choose “Replace them”.")
    preview.counts, preview.fingerprint = counts, fingerprint(repr([*basis, revision]))
    if wants_import:
        raise Aborted(_STALE)
    return None


async def _draft_revision(place: Place) -> int:
    return int((await place.record("dataset_get"))["draft_revision"])


def _accepted_file(place: Place) -> UploadFile:
    require_role_for(place.request, "dataset_cases_import")
    if place.dataset["archived"]:
        raise FailedPrecondition("This dataset is archived, so its draft cannot be changed.")
    upload = state_of(place.request).get("file")
    if upload is None or not upload.filename:
        raise InvalidArgument("Choose the file. The server does not keep it, so it is sent with every step.")
    return upload


async def _safe_samples(place: Place, samples: list[Payload]) -> list[Payload]:
    """Less any whose key is a hidden case's: the file may well hold that very case."""
    safe = []
    for sample in samples:
        try:
            stored = await place.call("dataset_cases", case_key=sample["case_key"], include_inactive=True)
        except InvalidArgument:
            continue  # The dry run names a bad key, with its line.
        if not any(case[MARKER] for case in stored["rows"]):
            stays = stored["rows"] and "split_if_new" in sample
            safe.append(sample | {"split": stored["rows"][0]["split"]} if stays else sample)
    return safe


async def _import(place: Place, lines: IO[bytes], choices: Choices, *, reviewed: int | None) -> Payload:
    """Only a draft whose revision was reviewed is written to. Without one, this is a dry run."""
    dry_run = reviewed is None

    async def chunks() -> AsyncIterator[bytes]:
        lines.seek(0)
        while chunk := await asyncio.to_thread(lines.read, _CHUNK_BYTES):
            yield chunk

    flags = {
        # A dry run always overwrites, so that it counts the cases that differ instead of stopping at the first.
        "overwrite": dry_run or choices.existing != "keep",
        "sync": choices.existing == "sync",
        "allow_split_change": choices.allow_split_change,
        "dry_run": dry_run,
        "expected_draft_revision": reviewed,
    }
    service = place.request.state["service"]
    answer = await service.upload(place.caller, service.operations["dataset_cases_import"], place.ids | flags, chunks())
    counts: Payload = decode(answer)["record"]
    return counts


async def _located(place: Place, upload: UploadFile, choices: Choices, problems: dict[int, str]) -> list[str]:
    """The import numbers the lines that it was sent. Reading the file once more tells their places in it."""
    settings = place.request.state["settings"]
    with TemporaryFile() as lines:
        found = await parse(place.ids["org_id"], upload, choices.options(), lines, settings, list(problems))
    return [f"{found.places[line] or 'A redacted row'}{problem}" for line, problem in problems.items()]


def _reworded(error: AxError) -> AxError:
    if error.argument == "allow_split_change":
        error.message = f"{error.problem} To allow it, tick “Let cases leave the test split”."
    elif error.argument:
        error.message = error.problem
    return error
