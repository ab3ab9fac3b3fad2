"""Runs named queries on one connection."""

from typing import Any

import asyncpg
import msgspec

from ax_evals.server.core.db.queries import query

Row = dict[str, Any]


async def use_plain_types(connection: "asyncpg.Connection[Any]") -> None:
    """UUIDs are strings. A `json` column arrives as `msgspec.Raw`, which goes into a response unparsed."""
    await connection.set_type_codec("uuid", schema="pg_catalog", format="text", encoder=str, decoder=str)
    await connection.set_type_codec(
        "json", schema="pg_catalog", format="binary", encoder=msgspec.json.encode, decoder=msgspec.Raw
    )


class Session:
    def __init__(self, connection: Any, defaults: Row | None = None) -> None:
        self.connection = connection
        self.defaults = defaults or {}

    def _statement(self, name: str, given: Row) -> tuple[Any, ...]:
        text, parameters = query(name)
        return text, *[given[key] if key in given else self.defaults[key] for key in parameters]

    async def rows(self, name: str, /, **parameters: Any) -> list[Row]:
        records = await self.connection.fetch(*self._statement(name, parameters))
        return [dict(record.items()) for record in records]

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
