"""Whoever has not revealed gets the same answers from two worlds that differ only in which hidden cases passed.

Operations, pages, commands and SQL functions are found where they are declared, so new ones join by themselves. An
argument is tried with each value of its enum, or else with those listed here under its name.
"""

import itertools
import random
import re
from html import unescape
from pathlib import Path
from typing import Literal, get_args, get_origin
from urllib.parse import urlencode, urlsplit

import pytest

from ax_evals.cli.main import app
from ax_evals.server.registry import operations
from ax_evals.server.web.console.eval_routes import routes
from bench.everything.commands import declared
from tests.guarantees.samples import arguments_for, probes_for, properties
from tests.support.console import SignedIn
from tests.support.logs import ax_at
from tests.support.people import short
from tests.support.processes import query
from tests.support.request_role import outcomes
from tests.support.twins import GRADERS, HIDDEN, OPEN, PAIRS, RUNS, twin_worlds
from tests.support.world import pages

READS = [name for name, operation in operations().items() if not operation.writes]
WRITES = [name for name, operation in operations().items() if operation.writes and operation.within == "evals"]
VALUES = {
    "tag": ["red", "blue", "alone"],
    "grader": [*GRADERS, "latency_ms", "cost_usd", "error_rate"],
    "case_key": HIDDEN[:3],
    "case_keys": [[*HIDDEN, *OPEN]],
    "lowest": [HIDDEN],
    "run_ids": [list(RUNS), *PAIRS],
    "trial": [1, 2],
    "version": [4, 5],
    "from_version": [4],
    "to_version": [5],
    "metadata": [{"branch": "main"}],
    "page_size": [1],
}


@pytest.fixture(scope="module")
def twins(server):
    return twin_worlds(server)


def to_nine_places(text):
    """The last bits of a sum depend on the order of its terms. The server rounds them off before it replies."""
    return re.sub(r"-?\d+\.\d+(e-\d+)?", lambda found: f"{round(float(found[0]), 9) + 0}", text)


def assert_alike(twins, answers):
    """`answers(world)` gives pairs of a question and its answer."""
    first, second = ([(str(asked), world.masked(said)) for asked, said in answers(world)] for world in twins)
    for (asked, one), (_, other) in zip(first, second, strict=True):
        assert one == other, asked
    return [said for _, said in first]


def values_of(name, schema):
    if name in VALUES:
        return VALUES[name]
    if name == "id" or name.endswith(("_id", "_token")):
        return []
    if "enum" in schema:
        return schema["enum"]
    if schema["type"] == "array":
        each = values_of(name.removesuffix("s"), schema["items"])
        return [*([value] for value in each), each]
    return {"boolean": [True], "integer": [1], "string": ["red", "exact", "d-test"]}.get(schema["type"], [])


def variations(name):
    """Arguments to add to the sample: each alone and some together, of which each run or pair of runs gets half."""
    schemas, chance = properties(name), random.Random(0)
    options = {argument: found for argument, schema in schemas.items() if (found := values_of(argument, schema))}
    subjects = [{}]
    if "base_run_id" in schemas:
        subjects = [{"base_run_id": base, "run_id": run} for base, run in PAIRS]
    elif "run_id" in schemas:
        subjects = [{"run_id": run} for run in RUNS]
    for number, subject in enumerate(subjects):
        alone = [{argument: value} for argument, found in options.items() for value in found]
        together = [
            {argument: chance.choice(options[argument]) for argument in chance.sample(sorted(options), 2)}
            for _ in range(6 if len(options) > 1 else 0)
        ]
        yield subject, [*alone, *together][number % 2 :: min(2, len(subjects))]


def with_ids(world, arguments):
    return {name: world.runs[v]["id"] if name.endswith("run_id") else v for name, v in arguments.items()}


def replies(name, world, callers):
    sample, turns = arguments_for(name, world), itertools.cycle(callers)
    for subject, filters in variations(name):
        # Every caller asks plainly. They take turns at the filters, each of which comes round again with the next run.
        for who, given in [*((who, {}) for who in callers), *zip(turns, filters, strict=False)]:
            for response in pages(callers[who], name, sample | with_ids(world, subject | given), most=10):
                assert response.status_code < 500
                yield (who, subject, given), response.text


@pytest.mark.parametrize("name", READS)
def test_every_read_answers_alike(twins, name):
    said = assert_alike(twins, lambda world: replies(name, world, world.callers | {"recorder": world.admin}))
    assert not all(text.startswith('{"code"') for text in said)


def without_nonces(page):
    return re.sub(
        r'<time.*?</time>|name="csrf_token" value="[^"]*"|(?<=page=)[\w-]+|(?<![\w-])[0-9a-f]{12,}\b|\d\d:\d\d',
        "*",
        page,
    )


@pytest.fixture(scope="module")
def visitors(server, twins):
    return {
        world: [SignedIn(server, world.callers[who].user_id, world.org.id) for who in ("viewer", "revealer of others")]
        for world in twins
    }


@pytest.mark.parametrize("route", routes, ids=lambda route: route.path)
def test_every_page_looks_alike(twins, visitors, route):
    """Each page is opened with the parameters of all, and then with each filter that it links to."""

    def shown(world):
        about_runs = "{run_id}" in route.path or (
            not route.path.endswith(("/", "}")) and "{dataset_id}" not in route.path
        )
        followed = set()
        for number, (base, run) in enumerate(PAIRS if about_runs else PAIRS[:2]):
            visitor, ids = visitors[world][number % 2], with_ids(world, {"base_run_id": base, "run_id": run})
            path = route.path.format(**world.ids | ids, version=4)
            given = {"key": HIDDEN[number % 3], "base": ids["base_run_id"], "run": ids["run_id"]}
            given["runs"] = f"{given['base']},{given['run']}"
            page = visitor.get(f"{path}?{urlencode(given)}")
            yield (base, run), without_nonces(page.text)
            for link in map(unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', page.text)):
                parts = urlsplit(short(link))
                kind = number % 4, re.sub(r"(?:key|base|runs?|page)=[^&]*", "", parts.query)
                if parts.path == path and kind not in followed:
                    followed.add(kind)
                    yield (base, run, parts.query), without_nonces(visitor.get(short(link)).text)

    assert_alike(twins, shown)


def command_lines(command):
    """With runs as its positional arguments, and each of its switches and choices in turn."""
    words = command.split()
    parent = app
    for word in words:
        parent = parent[word]
    arguments = [argument for argument in parent.assemble_argument_collection() if argument.parse and argument.show]
    count = sum(argument.required and argument.field_info.is_positional_only for argument in arguments)
    options = []
    for argument in arguments:
        if argument.hint is bool:
            options.append([argument.name])
        elif argument.name.startswith("--"):
            choices = get_args(argument.hint) if get_origin(argument.hint) is Literal else ()
            options += [[argument.name, value] for value in choices or VALUES.get(argument.name[2:], ())[:2]]
    subjects = [pair[:count] for pair in PAIRS] if words[0] == "runs" else [PAIRS[0][:count]]
    lines = [[*subject] for subject in dict.fromkeys(subjects)]
    return [[*words, *line] for line in lines + [a + b for a, b in zip(itertools.cycle(lines), options)]]


@pytest.mark.parametrize("command", [name for name in declared() if name.startswith(("runs", "datasets", "export"))])
def test_every_command_prints_and_writes_alike(twins, command, tmp_path, monkeypatch):
    def printed(world):
        (folder := tmp_path / world.tag).mkdir()
        monkeypatch.chdir(folder)
        ax = ax_at(world.callers["viewer"])
        for line in command_lines(command):
            done = ax(*line, "--dataset", world.names["dataset_id"], status=None)
            yield line, re.sub(r'\d\d:\d\d:\d\dZ|"pin_sha256": "\w+"', "*", f"{done.status} {done.out} {done.err}")
        files = [file for file in Path().rglob("*") if file.is_file() and file.name != "ax.lock"]
        # An export's index names its files by ids, and hashes them with the times that they hold.
        texts = (re.sub(r'"(path|sha256|exported_at)": ".*"', "*", file.read_text()) for file in files)
        yield "files", "".join(sorted(map(world.masked, texts)))

    assert_alike(twins, printed)


def test_no_table_or_function_tells_the_request_role_more(server, twins):
    tables = query(server.database_url, "select tablename from pg_tables where schemaname = 'ax' order by 1")
    functions = query(
        server.database_url,
        """select proname, proargnames[1:pronargs], proargtypes::regtype[]::text[] from pg_proc
        where pronamespace = 'ax'::regnamespace and prosecdef and prorettype <> 'trigger'::regtype
            and has_function_privilege('ax_request', oid, 'execute') order by 1""",
    )
    assert {"visible_results", "is_resent", "run_totals"} <= {name for name, *_ in functions}
    # The right guess at each result of the first world.
    guesses = "select array_agg(digest order by case_key) from ax.results where run_id = $1 and split = 'test'"
    digests = {name: query(server.database_url, guesses, twins[0].runs[name]["id"])[0][0] for name in RUNS}

    def calls(world):
        for function, names, kinds in functions:
            about_runs = any("run" in name for name in names or ())
            for base, run in PAIRS if about_runs else PAIRS[:1]:
                by_kind = {
                    "text[]": [HIDDEN, ["pass_rate", "error_rate", "latency_ms"]],
                    "integer[]": [[1] * 6],
                    "bytea[]": [digests[run]],
                }
                by_kind |= {"integer": [0, 50], "boolean": [True], "uuid": [world.ids["dataset_id"]]}
                by_name = {"base_run": [world.runs[base]["id"]], "run": [world.runs[run]["id"]], "key": [""]}
                by_name |= {
                    "grader": [None, "tone"],
                    "wanted": [None, "pass_rate"],
                    "split": [None, "test"],
                    "tag": [None, "alone"],
                }
                choices = [
                    by_name.get(name) or by_name.get(name.rpartition("_")[2]) or by_kind.get(kind, [None])
                    for name, kind in zip(names or (), kinds, strict=True)
                ]
                parameters = ", ".join(f"${number}::{kind}" for number, kind in enumerate(kinds, 1))
                for values in itertools.product(*choices):
                    yield f"select to_json(t)::text as row from {function}({parameters}) t", *values

    def read(world):
        statements = [*(f"select to_json(t)::text as row from {name} t" for (name,) in tables), *calls(world)]
        for who in ("blind", "trusted", "revealer of others"):
            for statement, rows in zip(statements, outcomes(server, world.callers[who], statements), strict=True):
                texts = (
                    [world.masked(to_nine_places(row["row"] or "")) for row in rows]
                    if isinstance(rows, list)
                    else [rows.args[0]]
                )
                yield (
                    (who, statement),
                    "\n".join(sorted(re.sub(r'"((content_)?id|sequence)":\d+', "*", text) for text in texts)),
                )

    assert_alike(twins, read)


@pytest.mark.parametrize("name", WRITES)
def test_every_write_answers_alike(twins, name):
    def answers(world):
        for who in ("blind", "trusted"):
            caller = world.callers[who]
            tries = probes_for(name, world, caller)
            if who == "blind" and "run_id" in properties(name):
                tries += [given | with_ids(world, {"run_id": run}) for given in tries for run in ("first", "recording")]
            for arguments in tries:
                yield (who, arguments), caller.post(name, **arguments).text

    assert_alike(twins, answers)


@pytest.mark.parametrize("name", ["eval_results", "eval_result_get", "eval_failures", "eval_compare"])
def test_after_a_reveal_the_same_questions_tell_the_worlds_apart(twins, name):
    with pytest.raises(AssertionError, match="revealer"):
        assert_alike(twins, lambda world: replies(name, world, {"revealer": world.user().revealing(4)}))


def test_no_sum_pairs_one_metric_with_another(server, twins):
    run = twins[0].runs[PAIRS[0][0]]["id"]
    paired = "select sum((totals).n) as n from pair_totals($1, $1, array[$2::text], 'test', null, false)"
    one, every = outcomes(server, twins[0].callers["blind"], [(paired, run, "pass_rate"), (paired, run, None)])
    assert (one[0]["n"], every[0]["n"]) == (len(HIDDEN), None)
