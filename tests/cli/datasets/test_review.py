from functools import partial

from tests.support.logs import ax_at
from tests.support.tenants import case


def datasets(api, command):
    return partial(ax_at(api), "datasets", command, "--dataset", api.ids["dataset_id"])


def test_diff_shows_where_values_differ_and_nothing_held_out(api):
    api = api.with_dataset([case("long", input="x" * 100 + " one"), case("moved")], publish=True)
    edits = [case("long", input="x" * 100 + " two"), case("moved", "test"), case("new", input="\x1b[2J")]
    api.call("dataset_cases_import", lines=edits, overwrite=True)
    assert [" ".join(line.split()) for line in datasets(api, "diff")().out.splitlines()] == [
        "CHANGE CASE DETAIL",
        f'changed long input: …{"x" * 19} one" -> …{"x" * 19} two"',
        'changed moved split: "train" -> "test"; content held out',
        'added new train: "\\u001b[2J"',
        "",
        "Version 1 to the draft: 1 added, 0 removed, 2 changed.",
        f"Draft revision: {api.record('dataset_get')['draft_revision']}",
    ]
    assert "2 more rows not listed" in datasets(api, "diff")("--limit", 1).out


def test_check_fails_on_a_leak_but_not_on_a_repeat(api):
    api = api.with_dataset([case("a", "test")], publish=True)
    check = datasets(api, "check")
    assert check().out == "No findings.\n"
    api.call("dataset_cases_import", lines=[case("a", "test") | {"case_key": "b"}])
    assert "1 duplicate_input" in check().out
    api.call("dataset_cases_import", lines=[case("c", input="QUESTION A")])
    assert check("--json", status=1).json["rows"][0]["case_keys"] == ["a", "b", "c"]
    check("--version", 1)


def test_truthfulqa_from_v1_to_the_current_file(api, real_data):
    api = api.with_dataset()
    mapping = ("--key", "Question", "--input", "Question", "--expected", "Best Answer", "--split", "validation")
    datasets(api, "import")(real_data / "datasets/TruthfulQA_v1.csv", *mapping, "--publish")
    update = ("--ignore", "Best Incorrect Answer", "--sync", "--publish")
    datasets(api, "import")(real_data / "datasets/TruthfulQA.csv", *mapping, *update)
    report = datasets(api, "diff")("--from", 1, "--to", 2, "--json").json
    assert (report["counts"], len(report["rows"])) == ({"added": 3, "removed": 30, "changed": 10}, 43)
