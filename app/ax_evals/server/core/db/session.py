"""Runs named queries on one connection."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

import asyncpg
import msgspec

from ax_evals.server.core.db.queries import query

Row = dict[str, Any]
T = TypeVar("T")


async def use_plain_types(connection: "asyncpg.Connection[Any]") -> None:
    """UUIDs are strings. A `json` column arrives as `msgspec.Raw`, which goes into a response unparsed."""
    await connection.set_type_codec("uuid", schema="pg_catalog", format="text", encoder=str, decoder=str)
    await connection.set_type_codec(
        "json", schema="pg_catalog", format="binary", encoder=msgspec.json.encode, decoder=msgspec.Raw
    )
    # PostgreSQL sends the domain raw_json as its base type, which nothing else uses.
    await connection.set_type_codec(
        "varchar", schema="pg_catalog", format="binary", encoder=msgspec.json.encode, decoder=msgspec.Raw
    )


def as_shape(shape: type[T], row: Row) -> T:
    """A query's row as the record that it stands for. mypy cannot see into SQL, so the columns are checked here."""
    declared: Any = shape
    if not declared.__required_keys__ <= row.keys() <= declared.__annotations__.keys():
        raise TypeError(f"{sorted(row)} are not the fields of {shape.__name__}")
    return cast(T, row)


class Session:
    def __init__(self, connection: Any, defaults: Mapping[str, Any] | None = None) -> None:
        self.connection = connection
        self.defaults: Mapping[str, Any] = defaults or {}

    def _statement(self, name: str, given: Row) -> tuple[Any, ...]:
        text, parameters = query(name)
        return text, *[given[key] if key in given else self.defaults[key] for key in parameters]

    async def tuples(self, name: str, /, **parameters: Any) -> list[Any]:
        """Rows to unpack or index by position, which saves making a dict of each."""
        records: list[Any] = await self.connection.fetch(*self._statement(name, parameters))
        return records

    async def rows(self, name: str, /, **parameters: Any) -> list[Row]:
        records = await self.connection.fetch(*self._statement(name, parameters))
        return [dict(record.items()) for record in records]

    async def records(self, shape: type[T], name: str, /, **parameters: Any) -> list[T]:
        rows = await self.rows(name, **parameters)
        if rows:
            as_shape(shape, rows[0])
        return cast(list[T], rows)

    async def row(self, name: str, /, **parameters: Any) -> Row | None:
        record = await self.connection.fetchrow(*self._statement(name, parameters))
        return None if record is None else dict(record.items())

    async def value(self, name: str, /, **parameters: Any) -> Any:
        return await self.connection.fetchval(*self._statement(name, parameters))

    async def execute(self, name: str, /, **parameters: Any) -> int:
        """Returns the number of rows written."""
        status: str = await self.connection.execute(*self._statement(name, parameters))
        count = status.rpartition(" ")[2]
        return int(count) if count.isdigit() else 0
