"""Inputs with the same words in another nesting are different inputs, also in a database of release 0.1.0."""

import pytest

from ax_evals.server.core.db.migrate import packaged_migrations
from tests.support.processes import Server, query
from tests.support.tenants import Org, case

PAIRS = [([[1, 2], [3]], [[1], [2, 3]]), ({"a": "b"}, ["a", "b"]), ("a", ["a"]), ([[], "a"], [{}, "a"])]
AWKWARD = [{"b": [], "a": {"\0": 1, "Z": [2], "é": {}}}, ["\\u0000", "\\\0\0", 10**400, 1e300], [], "[text"]


@pytest.mark.parametrize(("train", "test"), PAIRS)
def test_another_nesting_is_no_leak(api, train, test):
    api = api.with_dataset([case("a", input=train), case("b", "test", input=test)])
    assert api.rows("dataset_check") == []


def test_case_spacing_and_the_order_of_keys_still_do_not_matter(api):
    api = api.with_dataset([case("a", input={"x": ["A  b"], "y": 1}), case("b", "test", input={"y": 1, "x": ["a b"]})])
    assert [row["kind"] for row in api.rows("dataset_check")] == ["split_overlap"]


def test_stored_digests_migrate_to_what_a_new_write_gives():
    start = "create function pg_temp.nesting"
    (step,) = [each.script[each.script.index(start) :] for each in packaged_migrations() if start in each.script]
    digests = "select normal_input_digest from (select case_key, normal_input_digest from ax.cases union all"
    digests += " select case_key, normal_input_digest from ax.snapshot_rows) both_tables order by case_key"
    with Server() as server:
        inputs = [*(value for pair in PAIRS for value in pair), *AWKWARD]
        api = (
            Org.create(server).user().with_dataset([case(f"k{n}", input=value) for n, value in enumerate(inputs)], True)
        )
        for value in ([["gone"]], "replaced"):
            api.call("dataset_cases_upsert", cases=[case("edited", input=value)], overwrite=True)
        written = query(server.database_url, digests)

        as_released = "update {} set normal_input_digest = substr(normal_input_digest, 1, 16);"
        script = "set local search_path = ax; alter table cases disable trigger user;"
        script += "".join(map(as_released.format, ("cases", "snapshot_rows", "past_open_inputs")))
        query(server.database_url, f"do $outer$ begin execute $script${script}{step}$script$; end $outer$")

        assert query(server.database_url, digests) == written
        api.call("dataset_case_create", values=case("back", "test", input=[["gone"]]))
        assert ("previously_visible", ["back"]) in [
            (row["kind"], row["case_keys"]) for row in api.rows("dataset_check")
        ]
