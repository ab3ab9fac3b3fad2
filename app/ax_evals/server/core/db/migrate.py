"""Brings a database up to this release's schema, once, however many processes start together."""

import hashlib
from dataclasses import dataclass
from importlib.resources import files

import asyncpg

from ax_evals.errors import FailedPrecondition
from ax_evals.server.core.db.queries import sql
from ax_evals.server.core.db.url import CONNECT_ERRORS, connect, explain

OLDEST_MAJOR = 15


@dataclass(frozen=True)
class Migration:
    name: str
    script: str

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.script.encode()).hexdigest()


def packaged_migrations() -> list[Migration]:
    folder = files("ax_evals.sql") / "migrations"
    scripts = sorted((file for file in folder.iterdir() if file.name.endswith(".sql")), key=lambda file: file.name)
    return [Migration(file.name.removesuffix(".sql"), file.read_text(encoding="utf-8")) for file in scripts]


async def migrate(url: str, migrations: list[Migration] | None = None) -> list[str]:
    """Applies what is missing, all or nothing, and returns the names of what it applied."""
    known = packaged_migrations() if migrations is None else migrations
    connection = await _connect(url)
    try:
        _check_server(connection)
        async with connection.transaction(isolation="read_committed"):
            if not await _pending(connection, known):
                return []
            await connection.execute(sql("migration_lock"))
            await connection.execute(sql("migration_ledger_create"))
            await _make_roles(connection)
            pending = await _pending(connection, known)
            for migration in pending:
                await _apply(connection, migration)
            return [migration.name for migration in pending]
    except asyncpg.PostgresError as error:
        raise FailedPrecondition(f"Could not migrate the database, so nothing was changed: {error}") from error
    finally:
        await connection.close()


async def _connect(url: str) -> "asyncpg.Connection[asyncpg.Record]":
    try:
        return await connect(url)
    except (ValueError, OverflowError, *CONNECT_ERRORS) as error:
        raise explain(error, url) from None


async def _make_roles(connection: "asyncpg.Connection[asyncpg.Record]") -> None:
    try:
        await connection.execute(sql("migration_roles"))
    except asyncpg.InsufficientPrivilegeError as error:
        raise FailedPrecondition(
            f"Could not migrate the database, so nothing was changed: {error.message}. Give its owner CREATEROLE, "
            "or have an administrator create the roles ax_request and ax_auth and grant them to the owner."
        ) from error


def _check_server(connection: "asyncpg.Connection[asyncpg.Record]") -> None:
    if (major := connection.get_server_version().major) < OLDEST_MAJOR:
        raise FailedPrecondition(f"The database runs PostgreSQL {major}; ax-evals needs {OLDEST_MAJOR} or later.")
    if (encoding := connection.get_settings().server_encoding) != "UTF8":
        raise FailedPrecondition(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")


async def _pending(connection: "asyncpg.Connection[asyncpg.Record]", known: list[Migration]) -> list[Migration]:
    if not await connection.fetchval(sql("migration_ledger_exists")):
        return known
    applied = {row["name"]: row["checksum"] for row in await connection.fetch(sql("migrations_applied"))}
    if unknown := sorted(applied.keys() - {migration.name for migration in known}):
        raise FailedPrecondition(
            f"The database is newer than this release: it has migration {unknown[-1]}. Upgrade ax-evals."
        )
    for migration in known:
        if applied.get(migration.name, migration.checksum) != migration.checksum:
            raise FailedPrecondition(
                f"Migration {migration.name} has changed since it was applied to this database. "
                "Restore the file, and put the change in a new migration."
            )
    return [migration for migration in known if migration.name not in applied]


async def _apply(connection: "asyncpg.Connection[asyncpg.Record]", migration: Migration) -> None:
    try:
        await connection.execute(migration.script)
    except asyncpg.PostgresError as error:
        raise FailedPrecondition(f"Migration {migration.name} failed, so nothing was changed: {error}") from error
    await connection.execute(sql("migration_record"), migration.name, migration.checksum)
