"""Which run is "previous" and which is "latest"."""

import pytest

from tests.support.paired import dataset, results
from tests.support.tenants import DEFAULT_SCOPES, case


def base_of(api, run_id, **arguments):
    found = api.record("eval_run_latest", run_id=run_id, **arguments)
    return found and found["name"]


@pytest.mark.parametrize("split", ["train", "test"])
def test_every_way_of_asking_passes_over_runs_that_do_not_cover_the_cases(api, split):
    api = dataset(api, [split] * 20)
    api.run(results("p" * 18 + "ff"), name="main")
    api.run(results("pp"), name="two cases")
    api.run(results("p" * 19), name="one short")
    api.run(results("p" * 15 + "s" * 5), name="skipping")
    api.run(results("p" * 20), name="crashed", finish="failed")
    api.run(results("p" * 6 + "f" * 14), name="candidate")

    page = api.call("eval_compare")
    assert (page["base_run"]["name"], page["run"]["name"]) == ("main", "candidate")
    assert page["comparison"]["verdict"] == "regressed"
    assert base_of(api, "candidate") == base_of(api, "candidate", earlier=True) == "main"
    previous = {row["name"]: row["previous"] for row in api.rows("eval_runs", fields=["previous"])}
    assert (previous["candidate"]["name"], previous["two cases"]["name"], previous["main"]) == ("main", "main", None)
    assert api.refusal("eval_compare", run_id="main").code == "NotFound"


def test_latest_may_be_later_and_may_match_metadata(api):
    api = dataset(api, ["train"] * 2)
    assert api.record("eval_run_latest") is None
    for name, branch in (("first", "main"), ("second", "fix"), ("candidate", "fix"), ("last", "other")):
        api.run(results("pp"), name=name, metadata={"branch": branch})
    asked = [{}, {"earlier": True}, {"metadata": {"branch": "main"}}, {"metadata": {"branch": "none"}}]
    assert [base_of(api, "candidate", **each) for each in asked] == ["last", "second", "first", None]
    assert base_of(api, None, metadata={"branch": "fix"}) == "candidate"
    assert [row["run_name"] for row in api.rows("eval_trend", metadata={"branch": "fix"})] == ["candidate", "second"]
    dataset(api, ["train"] * 2).run(results("pp"), name="on another dataset")
    assert base_of(api, "candidate") == "last"


def test_within_a_split_only_that_split_must_be_covered(api):
    api = dataset(api, ["train", "test"])
    api.run(results("pp"), name="whole")
    api.run(results("p."), name="train only")
    for name, finish in (("running", None), ("candidate", "completed")):
        api.run(results("pp"), name=name, finish=finish)
        assert [base_of(api, name, split=split) for split in (None, "train", "test")] == [
            "whole",
            "train only",
            "whole",
        ]


def test_across_versions_the_base_covers_what_both_hold_and_a_tiny_version_comes_last(api):
    api = dataset(api, ["train"] * 6)
    api.run(results("pppppp"), name="whole")
    api.run(results("ppppp."), name="one short")
    for keys in (range(2), range(7)):
        api.call("dataset_cases_import", lines=[case(f"k{n:02}") for n in keys], sync=True)
        api.run(results("p" * len(keys)), api.publish()["version"], name=f"{len(keys)} cases")
    assert base_of(api, "7 cases") == "whole"
    api.call("eval_run_delete", run_id="whole")
    assert base_of(api, "7 cases") == "2 cases"


def test_a_blind_credential_cannot_plant_the_base_of_a_trusted_run(org, api):
    api = dataset(api, ["train"] * 2)
    blind = org.user(scopes=set(DEFAULT_SCOPES) - {"heldout:reveal"}).at(**api.ids)
    for caller, name in ((api, "main"), (blind, "planted"), (blind, "next"), (api, "candidate")):
        caller.run(results("ff"), name=name)
    assert [base_of(api, name, earlier=True) for name in ("candidate", "next", "planted")] == [
        "main",
        "planted",
        "main",
    ]
