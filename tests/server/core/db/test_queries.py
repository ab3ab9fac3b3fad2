import ast
import re
from pathlib import Path

import asyncpg
import ax_evals.sql

import ax_evals.server
from ax_evals.server.core.db.queries import blocks, query
from tests.support.processes import run_async

SERVER, QUERIES = Path(ax_evals.server.__file__).parent, Path(ax_evals.sql.__file__).with_name("queries")
# Where a query's name is given: to the methods that run one, or to the helpers that pass it on.
RUNNERS = {"tuples", "rows", "records", "row", "record", "one", "value", "execute", "sql", "wait"}
RUNNERS |= {"page_by_age", "update_record", "find_grant"}
# These are several statements, which cannot be prepared as one.
SCRIPTS = {"begin", "import_begin", "migration_lock", "migration_ledger_create"}


def strings(node):
    if isinstance(node, ast.IfExp):
        return strings(node.body) | strings(node.orelse)
    return {node.value} if isinstance(node, ast.Constant) else set()


def names_run(source):
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in RUNNERS:
            found.update(*map(strings, [*node.args, *(keyword.value for keyword in node.keywords)]))
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "query":
            found |= strings(node.value)
    return found


def test_parameters_are_numbered_once_each_and_casts_are_left_alone():
    text, parameters = query("case_page_of_split")
    assert len(set(parameters)) == len(parameters) == len(set(re.findall(r"\$\d+", text)))
    assert {"split", "after", "limit"} <= set(parameters)
    assert "::json" in text
    assert "{{" not in text


def test_an_include_may_swap_a_parameter_or_a_statement():
    assert {"version", "to_version"} & set(query("later_contents").parameters) == {"to_version"}
    assert "snapshot_rows" in query("snapshot_page").text
    assert "snapshot_rows" not in query("draft_export").text


def test_a_word_in_the_source_is_not_a_use():
    assert names_run('call.rows("a" if b else "c")\nlog("d")\ne = "f"  # g') == {"a", "c"}


def test_every_query_is_used():
    waiting = set().union(*(names_run(path.read_text()) for path in SERVER.rglob("*.py"))) & blocks().keys()
    waiting |= {name for name in blocks() if name.startswith("sweep_")}
    used = set()
    while waiting:
        used.add(name := waiting.pop())
        included = " ".join(re.findall(r"\{\{(.*?)\}\}", blocks()[name]))
        waiting |= set(re.findall(r"(\w+)(?: |$)", included)) & blocks().keys() - used
    assert blocks().keys() - used == set()


def test_each_file_of_queries_is_named_after_a_module():
    files = [path.relative_to(QUERIES) for path in QUERIES.rglob("*.sql")]
    assert len(files) > 20
    assert [file for file in files if not (SERVER / file).with_suffix(".py").exists()] == []


def test_every_query_is_a_whole_statement(server):
    async def refused():
        connection, found = await asyncpg.connect(server.database_url, server_settings={"search_path": "ax"}), {}
        await connection.transaction().start()
        await connection.execute(query("import_begin").text)
        for name in blocks().keys() - SCRIPTS:
            try:
                async with connection.transaction():
                    await connection.prepare(query(name).text)
            except asyncpg.PostgresError as error:
                found[name] = str(error)
        await connection.close()
        return found

    assert run_async(refused()) == {}
