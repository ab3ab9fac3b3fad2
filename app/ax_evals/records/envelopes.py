"""What payloads are wrapped in."""

from typing import Annotated, Generic, TypedDict, TypeVar

from msgspec import Meta

T = TypeVar("T")


class Record(TypedDict, Generic[T]):
    record: T


class Page(TypedDict, Generic[T]):
    rows: list[T]
    nextPageToken: Annotated[str, Meta(description="Empty on the last page")]


class Deleted(TypedDict):
    id: str
    deleted: bool
