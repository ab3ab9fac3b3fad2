"""What payloads are wrapped in."""

from typing import Annotated, Generic, TypeVar

from typing_extensions import TypedDict

from ax_evals.records.meaning import Meaning

T = TypeVar("T")
PageToken = Annotated[str, Meaning("Empty on the last page")]


class Record(TypedDict, Generic[T]):
    record: T


class Page(TypedDict, Generic[T]):
    rows: list[T]
    nextPageToken: PageToken


class Deleted(TypedDict):
    id: str
    deleted: bool
