"""The envelopes of payloads. Result models describe a payload for its schema; handlers return plain dicts."""

from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")

# A field that a row may lack, because it is held out or was not among the `fields` asked for.
OMITTED: Any = None


class Shape(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Record(Shape, Generic[T]):
    record: T


class Page(Shape, Generic[T]):
    rows: list[T]
    nextPageToken: Annotated[str, Field(description="Empty on the last page")]


class Deleted(Shape):
    id: str
    deleted: bool
