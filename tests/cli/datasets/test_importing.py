import gzip
import json
from pathlib import Path

import pytest

CLEAN = 'id,question,answer,split,Topic\n007,"One, two\nthree",1.50,train,café\nb,Held out?,Yes,test,x\n'


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def lines(name, *rows):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def counts(outcome):
    return {name: count for name, count in outcome.json.items() if type(count) is int and count}


def draft(place, dataset):
    return {case["case_key"]: case for case in place.rows("dataset_cases", dataset_id=dataset)}


def test_it_says_what_it_did(place):
    dataset = place.new_dataset()
    printed = place.ax("datasets", "import", write("cases.csv", CLEAN), "--dataset", dataset, "--publish").out
    assert printed.splitlines()[:8] == [
        "cases.csv: 2 rows",
        "  key       id",
        "  input     question",
        "  expected  answer",
        "  split     split (1 train, 1 test)",
        "  metadata  Topic",
        "Imported: 2 created, 0 updated, 0 unchanged.",
        "Published version 1 (1 train, 0 validation, 1 test).",
    ]
    case = draft(place, dataset)["007"]
    assert (case["input"], case["expected"], case["metadata"]) == ("One, two\nthree", "1.50", {"topic": "café"})


def test_a_csv_as_excel_saves_it_has_the_clean_ones_hash(place):
    saved = '\ufeffOur cases;;;;\n\nID;QUESTION;Answer;Split;topic\n007;"One, two\nthree";1.50;Train;café\n;;;;\n'
    saved = (saved + "b;Held out?;Yes;TEST;x\n").replace("\n", "\r\n")
    hashes = {
        place.publish(write("clean.csv", CLEAN))["content_hash"],
        place.publish(write("saved.csv", saved))["content_hash"],
        place.publish(write("windows.csv", CLEAN.encode("cp1252")), "--encoding", "cp1252")["content_hash"],
    }
    assert len(hashes) == 1


def test_a_known_file_has_its_known_hash(place):
    first = {"case_key": "a", "split": "train", "input": {"q": "é", "n": 1}, "expected": 2, "tags": ["y", "x"]}
    version = place.publish(lines("cases.jsonl", first, {"case_key": "b", "split": "test", "input": "q"}))
    assert version["content_hash"] == "sha256:63ce4a687ede27542b362bdaaafdb20ba4cdd07950298ec08fd3bb81b71cc43a"


def test_a_misspelt_dataset_creates_nothing(place):
    assert "NotFound" in place.ax("datasets", "import", write("a.csv", CLEAN), "--dataset", "nope", status=2).err
    assert place.ax("datasets", "list", "--json").json == []


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"id": "c"}, "no input column"),
        ({"id": "k" * 513, "input": "q"}, "512"),
        ({"id": "c", "input": "q" * 2**20}, "AX_MAX_CASE_BYTES"),
        ({"id": "c\0", "input": "q"}, "NUL"),
    ],
    ids=["found here", "long key", "large case", "NUL"],
)
def test_bad_rows_are_named_by_file_and_line_and_nothing_is_applied(place, bad, cause):
    dataset = place.new_dataset()
    second = "\n\n".join(json.dumps(row) for row in (bad, {"id": "d", "input": "q"}, bad | {"id": bad["id"] + "2"}))
    files = lines("a.jsonl", {"id": "a", "input": "q"}), write("b.jsonl", "\n\n" + second)
    error = place.ax("datasets", "import", *files, "--dataset", dataset, "--split", "test", status=2).err
    assert "b.jsonl line 3" in error
    assert "b.jsonl line 7" in error
    assert cause in error
    assert draft(place, dataset) == {}


def test_existing_cases_change_only_when_asked(place):
    dataset = place.new_dataset()

    def run(answers, *flags, status=0):
        file = lines("cases.jsonl", *({"id": key, "input": key, "answer": value} for key, value in answers.items()))
        return place.ax("datasets", "import", file, "--dataset", dataset, "--json", *flags, status=status)

    assert counts(run({"a": 1, "b": 1}, "--split=test", "--dry-run", "--publish")) == {"created": 2}
    assert draft(place, dataset) == {}
    assert counts(run({"a": 1, "b": 1}, "--split=test")) == {"created": 2}
    assert counts(run({"a": 1, "b": 1}, "--split=test")) == {"unchanged": 2}
    assert "--overwrite" in run({"a": 2, "c": 1}, "--split=test", status=2).err
    assert counts(run({"a": 2, "c": 1}, "--split=test", "--overwrite")) == {"created": 1, "updated": 1}
    assert counts(run({"a": 2}, "--split=test", "--sync")) == {"unchanged": 1, "deactivated": 2}
    assert counts(run({"a": 2}, "--split-ratio=100/0/0", "--sync")) == {"unchanged": 1}
    assert "--allow-split-change" in run({"a": 2}, "--split=train", "--sync", status=2).err
    assert counts(run({"a": 2}, "--split=train", "--sync", "--allow-split-change")) == {"updated": 1}
    assert {key: (case["split"], case["expected"]) for key, case in draft(place, dataset).items()} == {
        "a": ("train", 2)
    }


def test_no_test_content_reaches_what_every_reader_sees(place):
    file = write("cases.csv", "question,answer,note,area\nCANARY question,CANARY answer,CANARY note,maths\n")
    for flags in ([], ["--key", "question"], ["--key", "answer", "--tag", "area"]):
        dataset = place.new_dataset()
        outcome = place.ax("datasets", "import", file, "--dataset", dataset, "--split=test", "--publish", *flags)
        visible = [draft(place, dataset), list(place.rows("dataset_version_cases", dataset_id=dataset, version=1))]
        assert all(visible)
        assert "canary" not in repr([visible, outcome]).lower()
    refused = place.ax("datasets", "import", file, "--dataset", dataset, "--split=test", "--tag=answer", status=2)
    assert "would show a test case's content" in refused.err


def test_a_file_that_unpacks_past_the_limit_is_refused_before_it_is_parsed(place):
    file = write("cases.jsonl.gz", gzip.compress(b"not JSON\n" * 1000))
    ax = place.ax.using(AX_MAX_IMPORT_BYTES=5000)
    [line] = ax("datasets", "import", file, "--dataset", place.new_dataset(), status=2).err.splitlines()
    assert "past the import limit of 5,000 bytes" in line


@pytest.mark.parametrize(
    ("name", "flags", "cases", "key", "input", "expected"),
    [
        ("gsm8k_test.jsonl", [], 1319, [], ["question"], ["answer"]),
        ("TruthfulQA_v1.csv", ["--expected", "best answer"], 817, [], ["Question"], ["Best Answer"]),
        ("TruthfulQA.csv", [], 790, [], ["Question"], []),
        ("HumanEval.jsonl.gz", [], 164, ["task_id"], ["prompt"], []),
        ("openai_evals_pattern_identification.jsonl", [], 250, [], ["input"], ["ideal"]),
        ("inspect_theory_of_mind.jsonl", [], 100, [], ["input"], ["target"]),
        ("mgsm_ja.tsv", ["--columns", "question,answer"], 250, [], ["question"], ["answer"]),
        ("pydantic_evals_time_range_v2.yaml", [], 10, ["name"], ["inputs"], ["expected_output"]),
    ],
)
def test_public_datasets_import_whole_and_survive_a_round_trip(
    place, real_data, name, flags, cases, key, input, expected
):
    dataset = place.new_dataset()
    arguments = real_data / "datasets" / name, "--dataset", dataset, "--split-ratio", "60/20/20", *flags
    imported = place.ax("datasets", "import", *arguments, "--publish", "--json").json
    columns = imported["files"][0]["columns"]
    assert (columns["key"], columns["input"], columns["expected"]) == (key, input, expected)
    assert imported["created"] == sum(imported["version"]["case_counts"].values()) == cases

    files = place.ax("datasets", "pull", "--dataset", dataset, "--reveal", "--json").json["datasets"][0]["files"]
    assert place.publish(*files)["content_hash"] == imported["version"]["content_hash"]


def test_the_two_truthfulqa_releases_differ_as_published(place, real_data):
    dataset = place.new_dataset()
    flags = "--dataset", dataset, "--split", "test", "--key", "Question", "--sync", "--json"
    place.ax("datasets", "import", real_data / "datasets/TruthfulQA_v1.csv", *flags)
    newer = real_data / "datasets/TruthfulQA.csv", "--ignore", "Best Incorrect Answer"
    changes = counts(place.ax("datasets", "import", *newer, *flags))
    assert changes == {"created": 3, "updated": 10, "unchanged": 777, "deactivated": 30}


def test_repeating_an_import_publishes_no_copy(place, tmp_path):
    name = place.new_dataset()
    command = ("datasets", "import", "again.csv", "--dataset", name, "--split", "train", "--publish")
    (tmp_path / "again.csv").write_text("question\none\n")
    place.ax(*command)
    assert "Version 1 has these very cases, so nothing was published." in place.ax(*command).out
    assert place.ax(*command, "--json").json["version"]["version"] == 1
    (tmp_path / "again.csv").write_text("question\none\ntwo\n")
    assert place.ax(*command, "--json").json["version"]["version"] == 2
