from tests.support.logs import ax_at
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
