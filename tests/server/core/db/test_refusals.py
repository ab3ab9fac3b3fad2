import asyncpg
import pytest

from ax_evals.errors import BY_CODE, AlreadyExists
from ax_evals.server.core.db.pool import Database
from ax_evals.server.settings import Settings
from tests.support.processes import query, run_async


def transact(server, role, *statements):
    async def run():
        settings = Settings(database_url=server.database_url)
        async with Database.open(settings) as database, database.transaction(role) as session:
            for statement in statements:
                await session.connection.execute(statement)

    run_async(run())


@pytest.mark.parametrize("code", BY_CODE)
@pytest.mark.parametrize("role", ["ax_request", "ax_auth", "none"])
def test_a_refusal_becomes_the_error_of_its_code(server, role, code):
    with pytest.raises(BY_CODE[code]) as refused:
        transact(server, role, f"select refuse('{code}', '100% {{no}}.')")
    assert (refused.value.message, refused.value.argument, refused.value.advice) == ("100% {no}.", None, "")


def test_a_refusal_keeps_its_parts_and_undoes_the_transaction(server):
    written = "insert into organizations (name) values ('refused-midway')"
    with pytest.raises(AlreadyExists) as refused:
        transact(server, "none", written, "select refuse('AlreadyExists', 'It exists.', 'name', 'Choose another.')")
    error = refused.value
    assert (error.message, error.problem, error.argument) == ("It exists. Choose another.", "It exists.", "name")
    assert query(server.database_url, "select from ax.organizations where name = 'refused-midway'") == []


def test_a_duplicate_is_worded_by_the_comment_on_its_index(server, org):
    agent = f"insert into agents (org_id, name) values ('{org.id}', 'twice')"
    with pytest.raises(AlreadyExists, match=r"^An agent of this organization already has that name\. Use it,"):
        transact(server, "none", agent, agent)
    with pytest.raises(AlreadyExists, match=r"^That already exists\.$"):
        transact(server, "none", "insert into organizations select * from organizations")


def test_no_other_error_is_shown_as_a_refusal(server):
    with pytest.raises(asyncpg.RaiseError):
        transact(server, "none", "do $$ begin raise 'private' using detail = 'NotFound'; end $$")
