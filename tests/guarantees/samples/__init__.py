"""A sample call for every operation. The tests in tests/guarantees and tests/server/web/mcp make each of them.

A new operation fails those tests until it has a sample. Add one to any module of this package, or to a new one:

    @sample("datasets:write")               # the scope that it should need, or None; the role follows from it
    def dataset_case_update(world):         # the operation's name
        case = ...                          # make anew whatever the call uses up: a sample is called many times
        return {"id": case["id"], ...}      # arguments with which it succeeds

`world` is a `tests.support.world.World`. Required agent_id, eval_id and dataset_id are filled in from it. Prepare with
`world.admin`; `world.caller` is who will make the call. Take names from `world.fresh("prefix")`, and use nothing else
that is random. Every top-level argument called `id` or `*_id` is also tried with another tenant's value.

If other arguments come closer to held-out content, list them in a probe. Those calls may be refused:

    @probe
    def dataset_case_get(world):
        return [{"id": world.cases["b-test"]["id"]}]
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ax_evals.server.core.schemas import input_schema
from ax_evals.server.registry import operations

_SAMPLES, _PROBES = {}, {}


class Sample(NamedTuple):
    scope: str | None
    make: object
    status: int


def sample(scope, status=200):
    """`status` is for an operation that admits a token and then refuses it, because it serves the console alone."""
    return lambda make: _SAMPLES.setdefault(make.__name__, Sample(scope, make, status))


def probe(make):
    _PROBES.setdefault(make.__name__, []).append(make)


@cache
def samples():
    for module in Path(__file__).parent.glob("[a-z]*.py"):
        import_module(f"{__name__}.{module.stem}")
    return _SAMPLES


def sample_of(name):
    assert name in samples(), f"{name} has no sample call. tests/guarantees/samples/__init__.py says how to add one."
    return samples()[name]


def arguments_for(name, world, caller=None):
    """Complete arguments with which `caller` succeeds, if their role and scopes allow."""
    world.caller = caller or world.admin
    return world.admin.arguments(name, sample_of(name).make(world))


def probes_for(name, world, caller):
    """The sample, its probes, and each of those narrowed to the test split or to pages of one row."""
    found = [arguments_for(name, world, caller)]
    found += [world.admin.arguments(name, given) for make in _PROBES.get(name, ()) for given in make(world)]
    for argument, value in (("split", "test"), ("page_size", 1)):
        if argument in properties(name):
            found += [given | {argument: value} for given in found]
    return found


def properties(name):
    return input_schema(operations()[name].arguments)["properties"]
