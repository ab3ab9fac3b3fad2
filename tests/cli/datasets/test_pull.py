import json
import random
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from ax_evals.client import DatasetVersion
from tests.support.cli import Ax
from tests.support.processes import environment

AWKWARD = {"z": 2**70, "a": [1.0, -0.0, 1e-7, 1e22, 0, False, "", "\0", '{"x":1}', "\u2028é😀"]}
CASES = [
    {"case_key": "é/1", "split": "train", "input": AWKWARD, "expected": 0, "tags": ["b", "a"], "metadata": AWKWARD},
    {"case_key": " Z", "split": "validation", "input": None},
    {
        "case_key": "a",
        "split": "test",
        "input": "CANARY",
        "expected": AWKWARD,
        "metadata": {"CANARY": 1},
        "tags": ["t"],
    },
    {"case_key": "😀", "split": "test", "input": ["CANARY"], "expected": "CANARY"},
]
LOCK, REDACTED, TEST = Path("out/ax.lock"), Path("out/datasets/qa.jsonl"), Path("out/datasets/qa.test.jsonl")
EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def version(place):
    Path("cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in CASES))
    return place.publish("cases.jsonl", name="qa")


@pytest.fixture
def pull(place, version):
    return lambda *flags, status=0: place.ax("datasets", "pull", "--out", "out", *flags, status=status)


def verify(status=0):
    return Ax()("datasets", "verify", "--out", "out", status=status)


def on_disk():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def test_a_plain_pull_pins_the_version_and_reveals_nothing(place, version, pull):
    pull("--dataset", "qa")
    pin = json.loads(LOCK.read_text())["datasets"]["qa"]
    assert (pin["version"], pin["content_hash"], pin["dataset_id"]) == (
        1,
        version["content_hash"],
        version["dataset_id"],
    )
    assert pin["file_sha256"] == sha256(REDACTED.read_bytes()).hexdigest()
    rows = [json.loads(line) for line in REDACTED.read_bytes().splitlines()]
    assert [row["case_key"] for row in rows] == [" Z", "a", "é/1", "😀"]
    assert rows[1] == {"case_key": "a", "split": "test", "tags": ["t"], "redacted_held_out": True}
    assert repr(rows[2]["input"]) == repr(AWKWARD)
    assert set(on_disk()) == {LOCK, REDACTED}
    assert list(place.rows("dataset_reveals", dataset_id="qa")) == []
    verify()


def test_a_revealed_pull_imports_to_the_same_hash(place, version, pull):
    pull("--dataset", "qa", "--reveal", "--reason", "to copy")
    assert [reveal["reason"] for reveal in place.rows("dataset_reveals", dataset_id="qa")] == ["to copy"]
    assert place.publish(REDACTED, TEST)["content_hash"] == version["content_hash"]
    assert place.publish(TEST, REDACTED)["content_hash"] == version["content_hash"]


def test_the_test_file_is_private_and_ignored_by_git(pull):
    pull("--dataset", "qa", "--reveal")
    assert TEST.stat().st_mode & 0o777 == 0o600
    subprocess.run("git init -q && git add -A", shell=True, cwd="out", check=True)
    tracked = subprocess.run(["git", "ls-files"], cwd="out", capture_output=True, text=True).stdout.split()
    assert tracked == ["ax.lock", "datasets/.gitignore", "datasets/qa.jsonl"]


@pytest.mark.parametrize("flags", [("--dataset", "qa"), ()])
def test_a_plain_pull_after_a_reveal_leaves_no_test_content_and_the_same_bytes(pull, flags):
    pull("--dataset", "qa")
    before = on_disk()
    pull("--dataset", "qa", "--reveal")
    assert b"CANARY" in TEST.read_bytes()
    shutil.copy(TEST, TEST.with_name(f".0123abcd.{TEST.name}"))  # as a killed pull leaves it
    pull(*flags)
    assert not any(b"CANARY" in content for content in on_disk().values())
    assert on_disk().items() >= before.items()


def test_a_redacted_file_never_overwrites_or_deactivates_a_test_case(place, version, pull):
    pull("--dataset", "qa")
    outcome = place.ax("datasets", "import", REDACTED, "--dataset", "qa", "--sync", "--publish", "--json").json
    assert (outcome["unchanged"], outcome["skipped"], outcome["deactivated"]) == (2, 2, 0)
    assert outcome["version"]["content_hash"] == version["content_hash"]


@pytest.mark.parametrize("path", [REDACTED, TEST], ids=["redacted", "test"])
def test_any_changed_byte_fails_verify(pull, path):
    pull("--dataset", "qa", "--reveal")
    original, chance = path.read_bytes(), random.Random(0)
    places = chance.sample(range(len(original)), 40)
    changed = [original[:at] + bytes([original[at] ^ 1 << chance.randrange(8)]) + original[at + 1 :] for at in places]
    respelled = [original.replace(b"e22", b"E22"), original.replace(b"\n", b"\r\n"), original[:-1], original + b"\n"]
    shortened = original.replace(b'"z":1180591620717411303424,', b"", 1)
    for content in [*changed, *respelled, shortened, b""]:
        path.write_bytes(content)
        assert path.name in verify(status=1).err
    path.write_bytes(original)
    verify()


@pytest.mark.parametrize("field", ["content_hash", "test", "train", "file_sha256"])
def test_a_changed_hash_in_the_lock_fails_verify_and_restore(pull, field):
    pull("--dataset", "qa")
    pin = json.loads(LOCK.read_text())["datasets"]["qa"]
    value = (pin | pin["split_hashes"])[field]
    LOCK.write_text(LOCK.read_text().replace(value, value[:-1] + ("0" if value[-1] != "0" else "1")))
    before = on_disk()
    verify(status=1)
    pull(status=1)
    assert on_disk() == before


def test_a_bare_pull_restores_the_pin_after_a_rename_and_a_newer_version(place, pull):
    pull("--dataset", "qa")
    before = on_disk()
    Path("more.csv").write_text("input,split\nnew,train\n")
    place.ax("datasets", "import", "more.csv", "--dataset", "qa", "--publish")
    updated_at = place.record("dataset_get", dataset_id="qa")["updated_at"]
    place.record("dataset_update", dataset_id="qa", expected_updated_at=updated_at, values={"name": "renamed"})
    shutil.rmtree(REDACTED.parent)
    assert "is missing" in verify(status=1).err
    pull()
    assert on_disk() == before
    assert pull("--dataset", "renamed", "--json").json["datasets"][0]["version"] == 2
    assert pull("--dataset", "renamed", "--version", "1", "--json").json["datasets"][0]["version"] == 1


def test_a_corrupt_download_replaces_nothing(pull, monkeypatch):
    pull("--dataset", "qa", "--reveal")
    before, export = on_disk(), DatasetVersion.export

    def corrupted(*arguments, **options):
        return (chunk.replace(b"CANARY", b"CANARD") for chunk in export(*arguments, **options))

    monkeypatch.setattr(DatasetVersion, "export", corrupted)
    assert "its test cases differ" in pull("--dataset", "qa", "--reveal", status=1).err
    assert on_disk() == before


@pytest.mark.parametrize("path", [REDACTED, TEST], ids=["redacted", "test"])
def test_a_users_own_file_is_neither_replaced_nor_removed(pull, path):
    path.parent.mkdir(parents=True)
    shutil.copy("cases.jsonl", path)
    assert "was not written by a pull" in pull("--dataset", "qa", "--reveal", status=2).err
    pull("--dataset", "qa", status=None)
    assert path.read_bytes() == Path("cases.jsonl").read_bytes()


def test_a_datasets_name_cannot_choose_a_path_or_steer_the_terminal(place, pull):
    name = "../../up\u202e"
    place.publish("cases.jsonl", name=name)
    printed = pull("--dataset", name).out + place.ax("datasets", "list").out
    assert "\u202e" not in printed
    assert set(on_disk()) == {LOCK, Path("out/datasets/_._.._up_.jsonl")}
    pull("--dataset", "qa")
    assert len(verify().out.splitlines()) == 2


def test_the_example_harness_records_a_run_on_the_pinned_version(place):
    place.publish(EXAMPLES / "arithmetic.csv", name="arithmetic")
    place.ax("datasets", "pull", "--dataset", "arithmetic")
    place.ax("datasets", "publish", "--dataset", "arithmetic")
    command = [sys.executable, EXAMPLES / "harness.py"]
    done = subprocess.run(command, env=environment(place.ax.variables), capture_output=True, text=True)
    assert done.stdout.endswith("pass rate 70%\n"), done.stderr
    [run] = place.rows("eval_runs")
    assert (run["version"], run["status"], run["summary"]["test"]["pass_rate"]["mean"]) == (1, "completed", 0.6)


def test_a_harness_that_crashes_leaves_a_failed_run_with_its_results(place, pull):
    pull("--dataset", "qa")
    run = place.client.pinned("qa", "out").start_run()
    run.record("a", passed=True)
    with pytest.raises(ZeroDivisionError), run:
        raise ZeroDivisionError
    stored = place.record("eval_run_get", run_id=run.id)
    assert (stored["status"], stored["summary"]["all"]["cases"]) == ("failed", 1)


@pytest.mark.parametrize("edit", [{"version": 2}, {"name": "other"}, {"eval_id": "00000000" + "-0000" * 4 + "0" * 8}])
def test_verify_notices_an_edited_pin(pull, edit):
    pull("--dataset", "qa")
    lock = json.loads(LOCK.read_text())
    lock["datasets"]["qa"] |= edit
    LOCK.write_text(json.dumps(lock))
    assert "was edited" in verify(status=1).err


def test_every_command_takes_the_same_place_flags(place, pull):
    pull("--dataset", "qa")
    flags = ("--agent", "bot", "--eval", "quality", "--dataset", "qa", "--json")
    for command in ("whoami", "agents list", "evals list", "datasets list", "datasets verify --out out"):
        assert place.ax(*command.split(), *flags).json
    assert "does not pin 'other'" in place.ax("datasets", "verify", "--out", "out", "--dataset", "other", status=2).err
