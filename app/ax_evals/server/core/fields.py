"""The kinds of value that arguments are made of. Their limits come from the settings, passed as validation context."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, cast

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, ValidationInfo
from pydantic_core import to_json

from ax_evals.records.limits import MAX_TRIAL
from ax_evals.server.core.json_values import check_storable, check_unicode
from ax_evals.server.settings import Settings

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def _settings(info: ValidationInfo) -> Settings:
    return cast(Settings, info.context)


def _plain_text(value: str) -> str:
    if "\0" in value:
        raise ValueError("holds a NUL character, which cannot be stored here")
    if not value.isascii():
        check_unicode(value)
    return value


def _label(value: str, info: ValidationInfo) -> str:
    limit = _settings(info).max_name_length
    if len(value) > limit:
        raise ValueError(f"is longer than the limit of {limit} characters (AX_MAX_NAME_LENGTH)")
    if not value or value.isspace():
        raise ValueError("must not be blank")
    return _plain_text(value)


def _short_query(value: str, info: ValidationInfo) -> str:
    limit = _settings(info).max_query_length
    if len(value) > limit:
        raise ValueError(f"is longer than the limit of {limit:,} characters (AX_MAX_QUERY_LENGTH). Search for a part")
    return value


def _not_a_uuid(value: str) -> str:
    if UUID.fullmatch(value):
        raise ValueError("must not look like a UUID, since ids and names are given in the same arguments")
    return value


def _a_uuid(value: str) -> str:
    if not UUID.fullmatch(value):
        raise ValueError("must be the UUID in the `id` of a listed row, not its key, name or number")
    return value.lower()


def _storable(value: Any, info: ValidationInfo) -> Any:
    check_storable(value, _settings(info))
    return value


def _note_sized(value: Any, info: ValidationInfo) -> Any:
    limit = _settings(info).max_note_bytes
    if len(value.encode() if isinstance(value, str) else to_json(value)) > limit:
        raise ValueError(f"is larger than the limit of {limit:,} bytes (AX_MAX_NOTE_BYTES)")
    return value


def at_most(setting: str, things: str) -> BeforeValidator:
    """Counts a collection's items before any work is spent on them."""

    def check(value: Any, info: ValidationInfo) -> Any:
        limit = getattr(_settings(info), setting)
        if isinstance(value, (list, dict)) and len(value) > limit:
            raise ValueError(f"holds more than the limit of {limit:,} {things} (AX_{setting.upper()})")
        return value

    return BeforeValidator(check)


def _distinct(tags: list[str]) -> list[str]:
    return list(dict.fromkeys(tags))


def _not_a_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _written_time(value: Any) -> Any:
    if not isinstance(value, str) or not re.match(r"\d{4}-", value):
        raise ValueError("must be an RFC 3339 time, such as 2030-01-31T09:00:00.000000Z")
    return value


def _in_utc(moment: datetime) -> datetime:
    if not 1000 <= moment.year < 9999:
        raise ValueError("must lie between the years 1000 and 9998")
    return moment.astimezone(UTC)


def rfc3339(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").removesuffix("+00:00") + "Z"


NoBoolean = BeforeValidator(_not_a_boolean)
NoteSized = AfterValidator(_note_sized)

Label = Annotated[str, AfterValidator(_label)]
Name = Annotated[Label, AfterValidator(_not_a_uuid)]
Reference = Annotated[Label, Field(description="UUID or name")]
Id = Annotated[str, AfterValidator(_a_uuid)]
Note = Annotated[str, AfterValidator(_plain_text), NoteSized]
Tags = Annotated[list[Label], Field(fail_fast=True), at_most("max_tags", "tags"), AfterValidator(_distinct)]
VersionNumber = Annotated[int, Field(ge=1, le=2**31 - 2), NoBoolean]
Trial = Annotated[int, Field(ge=1, le=MAX_TRIAL), NoBoolean]
Time = Annotated[AwareDatetime, BeforeValidator(_written_time), AfterValidator(_in_utc)]

UserJson = Annotated[Any, AfterValidator(_storable)]
UserText = Annotated[str, AfterValidator(_storable)]
SearchText = Annotated[UserText, AfterValidator(_short_query)]
UserObject = Annotated[dict[Any, Any], AfterValidator(_storable)]
Metadata = Annotated[UserObject, NoteSized]
