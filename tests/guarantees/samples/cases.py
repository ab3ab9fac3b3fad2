# ruff: noqa: F811

from tests.guarantees.samples import probe, sample
from tests.support.world import MARKER

READ, WRITE = "evals:read", "datasets:write"


@sample(READ)
def dataset_cases(world):
    return {"include_inactive": True}


@probe
def dataset_cases(world):
    queries = ({"query": text} for text in (MARKER, "needle", "test"))
    return [{"case_key": "b-test"}, {"tag": "tagged"}, {"fields": ["input", "expected", "metadata"]}, *queries]


@sample(READ)
def dataset_case_get(world):
    return {"id": world.cases["b-test"]["id"]}


@sample(WRITE)
def dataset_case_create(world):
    return {"values": world.case(f"{world.fresh('new')}-test")}


@probe
def dataset_case_create(world):
    return [{"values": world.case("b-test")}, {"values": world.case("h-test") | {"tags": 5}}]


def _edit(world, values):
    case = world.admin.record("dataset_case_create", values=world.case(f"{world.fresh('new')}-test"))
    return {"id": case["id"], "expected_updated_at": case["updated_at"], "values": values}


@sample(WRITE)
def dataset_case_update(world):
    return _edit(world, {"tags": ["edited"]})


@probe
def dataset_case_update(world):
    whole = {"input": "mine", "expected": "mine", "metadata": {}}
    changes = [{"split": "train"}, {"active": False}, {"input": "mine"}, {"metadata": {}}, whole | {"split": "train"}]
    changes += [{"input": "mine", "expected": "mine", "split": "train"}]
    stale = _edit(world, {"active": False}) | {"expected_updated_at": "2020-01-01T00:00:00Z"}
    return [stale, *(_edit(world, values) for values in changes)]


@sample(WRITE)
def dataset_cases_upsert(world):
    return {"cases": [world.case(f"{world.fresh('new')}-test")]}


def _rewrites(world, argument):
    moved = {"case_key": "b-test", "split": "train", "input": "mine"}
    options = ({}, {"overwrite": True}, {"overwrite": True, "allow_split_change": True})
    return [{argument: [moved], **option} for option in options] + [{argument: [world.case("b-test") | {"split": 5}]}]


@probe
def dataset_cases_upsert(world):
    return _rewrites(world, "cases")


@sample(WRITE)
def dataset_cases_import(world):
    return {"lines": [world.case(f"{world.fresh('new')}-test")]}


@probe
def dataset_cases_import(world):
    return [*_rewrites(world, "lines"), {"lines": f'{{"input": "{MARKER}'.encode()}]


@sample(READ)
def dataset_cases_export(world):
    return {}


@probe
def dataset_cases_export(world):
    return [{"version": 2}, {"version": 2, "after": "a-train"}]


@sample(READ)
def dataset_version_cases(world):
    return {"version": 2}


@probe
def dataset_version_cases(world):
    return [{"version": 2, "fields": ["input", "expected", "metadata"]}, {"version": 3}]


@sample(READ)
def dataset_version_case_get(world):
    return {"version": 2, "case_key": "b-test"}


@probe
def dataset_version_case_get(world):
    return [{"case_key": "b-test"}, {"case_key": "a-train"}, {"version": 3, "case_key": "b-test"}]


@sample(READ)
def dataset_case_keys(world):
    return {"version": 2}
