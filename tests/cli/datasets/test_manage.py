from pathlib import Path

from tests.support.cli import Ax
from tests.support.tenants import Org, unique


def test_from_nothing_to_a_revealed_version(api, tmp_path):
    ax = Ax(AX_URL=api.url, AX_TOKEN=api.token)
    agent, eval = ("--agent", "bot"), ("--agent", "bot", "--eval", "quality")
    dataset = (*eval, "--dataset", "qa")
    assert ax("agents", "list").out.startswith("No agents yet")
    assert ax("agents", "create", "bot", "--description", "Answers").out.startswith("Created agent bot (")
    assert ax("agents", "list").out.splitlines()[1].split()[:2] == ["bot", "Answers"]
    created = ax("evals", "create", "quality", *agent, "--json").json
    assert ax("evals", "list", *agent, "--json").json == [created]
    ax("datasets", "create", "qa", *eval)
    assert ax("datasets", "create", "qa", *eval, status=2).err.startswith("AlreadyExists: ")
    assert ax("datasets", "publish", *dataset, status=2).err.startswith("FailedPrecondition: ")

    (tmp_path / "qa.csv").write_text("input,split\na,train\nb,test\nc,test\n")
    ax("datasets", "import", tmp_path / "qa.csv", *dataset)
    version = ax("datasets", "publish", *dataset, "--version", "5", "--notes", "First", "--json").json
    assert (version["version"], version["notes"]) == (5, "First")
    assert ax("datasets", "publish", *dataset).out.startswith("Published version 6 (1 train, 0 validation, 2 test).")
    assert ax("datasets", "list", *eval).out.splitlines()[1].split()[:5] == ["qa", "6", "1", "0", "2"]
    reveal = ax("datasets", "reveal", *dataset, "--version", "5", "--reason", "Debugging", "--json").json
    assert (reveal["version"], reveal["reason"]) == (5, "Debugging")


def test_publishing_warns_of_a_test_case_that_is_also_in_train(place):
    Path("qa.csv").write_text("input,split\nsame,train\nSame,test\n")
    outcome = place.ax("datasets", "import", "qa.csv", "--dataset", place.new_dataset(), "--publish")
    assert outcome.err.startswith("1 test case also in another split")


def test_a_lock_restores_from_its_own_organization(server, org, tmp_path):
    email, other = f"{unique('both')}@example.com", Org.create(server)
    there = other.user(email=email).with_dataset([{"case_key": "a", "split": "train", "input": "q"}], publish=True)
    ax = Ax(AX_URL=server.url, AX_TOKEN=org.user(email=email).token)
    names = [f"--{link.removesuffix('_id')}={id}" for link, id in there.ids.items()]
    assert "NotFound" in ax("datasets", "pull", *names, "--out", tmp_path, status=2).err
    ax("datasets", "pull", *names, "--org", other.name, "--out", tmp_path)
    assert ax("datasets", "pull", "--out", tmp_path, "--json").json["datasets"][0]["org_id"] == other.id


def test_advice_names_flags_and_commands(place):
    refused = place.ax("datasets", "publish", "--dataset", "typo", status=2).err
    assert refused == "NotFound: --dataset matches no dataset of this eval. `ax datasets list` shows them.\n"
