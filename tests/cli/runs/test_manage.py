import pytest

from tests.support.logs import ax_at, name_as_before
from tests.support.paired import results
from tests.support.tenants import case


def test_list_and_show(api):
    api = api.with_dataset([case(f"k{n:02}") for n in range(10)], publish=True)
    ax = ax_at(api)
    assert "No runs" in ax("runs", "list").out
    api.run(results("ppppppppff"), name="[red]main", metadata={"branch": "main"})
    api.run(results("pp") + results("pf", trial=2), name="trials")
    api.run(results("p"), name="unfinished", finish=None)

    lines = ax("runs", "list").out.splitlines()
    assert [line.split()[0] for line in lines] == ["NAME", "unfinished", "trials", "[red]main"]
    assert "80.0% (49.0% to 94.3%)" in lines[3]
    assert [run["name"] for run in ax("runs", "list", "--meta", "branch=main", "--json").json] == ["[red]main"]
    assert [run["name"] for run in ax("runs", "list", "--status", "completed", "--limit", 1, "--json").json] == [
        "trials"
    ]

    assert "train pass^2 2 0.5000" in " ".join(ax("runs", "show", "latest").out.split())
    assert "0.4902 to 0.9433" in ax("runs", "show", "latest:branch=main").out
    assert "running" in ax("runs", "show", "unfinished").out
    assert "No completed run matches" in ax("runs", "show", "latest:branch=other", status=2).err


def test_latest_is_the_run_that_the_server_takes_by_default(api):
    api = api.with_dataset([case("k00")], publish=True)
    api.run(results("p"), name="slow", finish=None)
    api.run(results("f"), name="quick")
    api.call("eval_run_finish", run_id="slow")
    shown = ax_at(api)("runs", "show", "latest", "--json").json
    assert (shown["name"], shown["id"]) == ("slow", api.rows("eval_results")[0]["run_id"])


@pytest.mark.parametrize("name", ["latest", "latest:branch=main", "latest:"])
def test_a_run_cannot_take_a_name_that_means_the_latest_run(api, name):
    api = api.with_dataset([case("k00")], publish=True)
    assert "means the latest run" in api.refusal("eval_run_create", values={"version": 1, "name": name}).message
    api.run(results("p"), name="first")
    assert "means the latest run" in ax_at(api)("runs", "rename", "first", name, status=2).err
    assert [run["name"] for run in api.rows("eval_runs")] == ["first"]


@pytest.mark.parametrize("name", ["previous", "Latest", "latest-2", "the:latest"])
def test_other_names_are_only_names(api, name):
    api = api.with_dataset([case("k00")], publish=True)
    for each in (name, "second", "third"):
        api.run(results("p"), name=each)
    assert ax_at(api)("runs", "compare", name, "latest").out.startswith(f"third against {name},")


@pytest.mark.parametrize("name", ["latest", "latest:branch=main", "latest:v2"])
def test_a_stored_run_with_such_a_name_is_never_mistaken_and_can_be_renamed(api, server, name):
    api = api.with_dataset([case("k00")], publish=True)
    ax, old = ax_at(api), api.run(results("p"), finish=None)
    name_as_before(server, old, name)
    assert api.record("eval_run_create", values={"version": 1, "name": name})["id"] == old["id"]
    api.call("eval_run_finish", run_id=name)
    api.run(results("f"), name="new", metadata={"branch": "main"})
    for command in (
        ["show", name],
        ["export", name],
        ["rank", name],
        ["compare", name, "new"],
        ["compare", "new", name],
    ):
        assert f"ax runs rename {old['id']} NEW_NAME" in ax("runs", *command, status=2).err
    ax("runs", "rename", old["id"], "old")
    assert ax("runs", "show", "latest", "--json").json["name"] == "new"
    assert [row["run_name"] for row in ax("runs", "rank", "old", "latest", "--json").json["rows"]] == ["old", "new"]
