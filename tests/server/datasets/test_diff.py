import json
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.processes import query
from tests.support.tenants import Org, case


def edit(api, *cases):
    api.call("dataset_cases_import", lines=cases, overwrite=True, allow_split_change=True)


def changes(api, **arguments):
    return {row["case_key"]: row["change"] for row in api.rows("dataset_diff", **arguments)}


def test_the_draft_and_the_version_published_from_it_differ_alike(api):
    api = api.with_dataset([case("same"), case("gone"), case("edited"), case("tagged")], publish=True)
    assert api.call("dataset_diff", from_version=1) == {
        "draft_revision": api.record("dataset_get")["draft_revision"],
        "counts": {"added": 0, "removed": 0, "changed": 0},
        "rows": [],
        "nextPageToken": "",
    }
    edit(api, case("gone", active=False), case("edited", expected={"z": 1.0}), case("tagged", tags=["t"]), case("new"))
    draft = api.over_mcp().call("dataset_diff", from_version=1)
    assert draft["counts"] == {"added": 1, "removed": 1, "changed": 2}
    edited, gone, new, _ = draft["rows"]
    assert edited["before"] == case("edited", tags=[], metadata={}, redacted_held_out=False)
    assert (edited["after"]["expected"], gone["after"], new["before"]) == ({"z": 1.0}, None, None)
    api.publish()
    del draft["draft_revision"]
    assert api.call("dataset_diff", from_version=1, to_version=2) == draft
    assert api.rows("dataset_diff", from_version=1, to_version=2, page_size=1) == draft["rows"]


def test_both_sides_are_redacted_until_both_versions_are_revealed(api):
    api = api.with_dataset([case("moved"), case("tagged", "test"), case("gone", "test")], publish=True)
    hidden = {"split": "test", "metadata": {}}
    edit(api, case("moved", **hidden), case("tagged", tags=["t"], **hidden), case("gone", active=False, **hidden))
    api.publish()

    def redacted(**arguments):
        rows = api.rows("dataset_diff", from_version=1, **arguments)
        hidden = [row for row in rows if row["before"]["redacted_held_out"]]
        assert "question" not in json.dumps(hidden)
        assert "answer" not in json.dumps(hidden)
        return [row["case_key"] for row in hidden]

    assert redacted(to_version=2) == redacted() == ["gone", "moved", "tagged"]
    api.call("dataset_reveal", version=1)
    assert redacted(to_version=2) == ["moved", "tagged"]
    api.call("dataset_reveal", version=2)
    assert redacted(to_version=2) == redacted() == []


def test_only_content_that_is_shown_shortens_a_page(api):
    api = api.with_dataset([case("first")], publish=True)
    edit(api, *(case(f"{split}{n}", split, input="x" * 20_000) for split in ("test", "train") for n in range(5)))
    assert len(api.call("dataset_diff", from_version=1)["rows"]) == 5 + 2
    assert len(api.rows("dataset_diff", from_version=1)) == 10


def test_a_version_must_exist_and_have_a_snapshot(api):
    api = api.with_dataset([case("a")], publish=True)
    api.call("dataset_version_register", values={"version": 2})
    assert api.refusal("dataset_diff", from_version=1, to_version=2).code == "FailedPrecondition"
    assert api.refusal("dataset_diff", from_version=3).code == "NotFound"


@settings(max_examples=12)
@given(st.lists(st.dictionaries(st.sampled_from("abcd"), st.integers(0, 1), min_size=1), min_size=3, max_size=3))
def test_any_two_versions_of_a_random_history(server, history):
    api = Org.create(server).user().with_dataset()
    for state in history:
        api.call("dataset_cases_import", lines=[case(key, input=value) for key, value in state.items()], sync=True)
        api.publish()
    for first, before in enumerate(history, 1):
        for second, after in [*enumerate(history, 1), (None, history[-1])]:
            assert changes(api, from_version=first, to_version=second) == {
                key: "added" if key not in before else "removed" if key not in after else "changed"
                for key in before | after
                if before.get(key) != after.get(key)
            }


def test_a_long_history_reads_back_whole_and_each_era_holds_little_else(server):
    api, rng = Org.create(server).user().with_dataset(), random.Random(0)
    history, state = [], {f"k{n:02}": 0 for n in range(12)}
    for number in range(1, 25):
        state = state | {f"k{rng.randrange(14):02}": number for _ in range(rng.choice((0, 1, 2, 9)))}
        state.pop(f"k{rng.randrange(20):02}", None)
        api.call("dataset_cases_import", lines=[case(key, input=value) for key, value in state.items()], sync=True)
        api.publish()
        history.append(state)
    for number, wanted in enumerate(history, 1):
        rows = api.rows("dataset_version_cases", version=number, split=rng.choice((None, "train")))
        assert [(row["case_key"], row["input"]) for row in rows] == sorted(wanted.items())
        other = rng.randrange(len(history))
        differing = {key for key, _ in wanted.items() ^ history[other].items()}
        assert changes(api, from_version=number, to_version=other + 1, page_size=4).keys() == differing
    sizes = "select count(*) from ax.snapshot_rows where dataset_id = $1 group by era"
    eras = [size for (size,) in query(server.database_url, sizes, api.record("dataset_get")["id"])]
    assert 3 < len(eras) < len(history) / 2
    assert max(eras) <= 14 * 1.5


def test_a_diff_follows_the_draft_between_pages(api):
    api = api.with_dataset([case("a")], publish=True)
    edit(api, case("b"), case("d"))
    token = api.call("dataset_diff", from_version=1, page_size=1)["nextPageToken"]
    edit(api, case("c"), case("d", active=False))
    assert [row["case_key"] for row in api.call("dataset_diff", from_version=1, page_token=token)["rows"]] == ["c"]
