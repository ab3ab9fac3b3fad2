import json

from tests.support.paired import results
from tests.support.processes import query
from tests.support.tenants import case


def edit(api, *cases):
    api.call("dataset_cases_import", lines=cases, overwrite=True, allow_split_change=True)


def findings(api, **arguments):
    return [(row["kind"], row["case_keys"]) for row in api.rows("dataset_check", **arguments)]


def test_overlaps_repeats_and_conflicts_are_found_without_a_reveal(api):
    api = api.with_dataset(
        [
            case("leak", "test", input="What is  2+2?"),
            case("leak-source", input=" what is 2+2?"),
            case("twin-a", "test", input="twin", expected=1),
            case("twin-b", "test", input="twin", expected=1),
            case("clash-a", input={"a": 1, "b": 2}, expected=1),
            case("clash-b", "validation", input={"b": 2, "a": 1}, expected=2),
            case("retired", input={"a": 1, "b": 2}, active=False),
            case("clean", "test"),
        ]
    )
    expected = [
        ("split_overlap", ["leak", "leak-source"]),
        ("conflicting_expected", ["clash-a", "clash-b"]),
        ("duplicate_input", ["clash-a", "clash-b"]),
        ("duplicate_input", ["twin-a", "twin-b"]),
    ]
    assert findings(api, page_size=1) == expected
    page = api.over_mcp().call("dataset_check")
    assert page["counts"] == {
        "split_overlap": 1,
        "previously_visible": 0,
        "conflicting_expected": 1,
        "duplicate_input": 2,
        "never_passed": 0,
    }
    assert "2+2" not in json.dumps(page)
    assert api.publish()["test_exposure"] == {"split_overlap": 1, "previously_visible": 0}
    assert findings(api, version=1) == expected


def test_a_test_input_that_was_once_in_another_split(api):
    api = api.with_dataset([case("moved"), case("reworded", input="old"), case("retired", input="retired")])
    edit(api, case("moved", "test"), case("reworded", input="new"), case("retired", input="retired", active=False))
    edit(api, case("a", "test", input="OLD"), case("b", "test", input="retired"), case("fresh", "test"))
    expected = [("previously_visible", [key]) for key in ("a", "b", "moved")]
    assert findings(api) == expected
    assert api.publish()["test_exposure"] == {"split_overlap": 0, "previously_visible": 3}
    assert findings(api, version=1) == expected


def test_a_persons_reveal_of_another_version_counts_and_a_service_accounts_does_not(server, org, api):
    api = api.with_dataset([case("old", "test")], publish=True)
    edit(api, case("new", "test"))
    harness = org.user().at(**api.ids)
    query(server.database_url, f"update ax.users set is_service = true where id = '{harness.user_id}'")
    harness.call("dataset_reveal", version=1)
    assert findings(api) == []

    org.user().at(**api.ids).call("dataset_reveal", version=1)
    assert findings(api, version=1) == []
    assert api.publish()["test_exposure"]["previously_visible"] == 1
    assert findings(api, version=2) == [("previously_visible", ["old"])]


def test_never_passed_needs_three_completed_runs_of_the_same_content(api):
    api = api.with_dataset([case(f"k{n:02}") for n in range(5)], publish=True)
    api.run(results("fffff"))
    api.run(results("efsff") + results("fff", trial=2)[:2])
    api.run(results("fff.p"), finish="cancelled")
    assert findings(api) == []
    api.run(results("fffff"))
    edit(api, case("k01", expected="corrected"))
    assert findings(api) == [("never_passed", ["k00"]), ("never_passed", ["k03"])]
    assert [keys for _, keys in findings(api, version=1)] == [["k00"], ["k01"], ["k03"]]


def test_never_passed_follows_running_and_deleted_runs(api):
    api = api.with_dataset([case(f"k{n:02}") for n in range(4)], publish=True)
    first, *_ = [api.run(results(statuses))["id"] for statuses in ("ffff", "ffff", "ffff")]
    passing = api.run(results("pf"))["id"]
    running = api.run(results("fp"), finish=None)["id"]

    def failing():
        return [keys[0] for _, keys in findings(api, page_size=1)]

    assert failing() == ["k02", "k03"]
    api.call("eval_run_delete", run_id=running)
    assert failing() == ["k01", "k02", "k03"]
    api.call("eval_run_delete", run_id=passing)
    assert failing() == ["k00", "k01", "k02", "k03"]
    api.call("eval_run_delete", run_id=first)
    assert failing() == []


def test_a_later_page_shows_no_hidden_outcome_whoever_asked_for_the_first(api, org):
    api = api.with_dataset([case(f"k{n:02}", "test" if n > 1 else "train") for n in range(4)], publish=True)
    for _ in range(3):
        api.run(results("ffff"))
    revealing = api.revealing(version=1)
    token = revealing.call("dataset_check", version=1, page_size=1)["nextPageToken"]
    later = [
        caller.call("dataset_check", version=1, page_token=token) for caller in (revealing, org.user().at(**api.ids))
    ]
    assert [[row["case_keys"][0] for row in page["rows"]] for page in later] == [["k01", "k02", "k03"], ["k01"]]
    assert [(page["counts"]["never_passed"], page["held_out"]) for page in later] == [(4, 0), (2, 2)]


def test_a_large_group_names_its_first_cases_and_its_size(api):
    api = api.with_dataset([case(f"k{n:03}", input="same", expected=1) for n in range(150)])
    [row] = api.rows("dataset_check")
    assert (row["case_count"], row["case_keys"]) == (150, [f"k{n:03}" for n in range(100)])
