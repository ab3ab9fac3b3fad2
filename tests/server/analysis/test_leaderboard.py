import json

import pytest

from tests.support.paired import dataset, declare, results, scored
from tests.support.tenants import case


def board(api, *names, **arguments):
    return [tuple(row[name] for name in ("run_name", *names)) for row in api.rows("eval_leaderboard", **arguments)]


@pytest.mark.parametrize("split", ["train", "test"])
def test_runs_on_the_same_cases_are_ranked_with_ties_and_costs(api, split):
    api = dataset(api, [split] * 40)
    for name, passes, cost in (("poor", 10, 0.001), ("best", 36, 0.02), ("close", 33, 0.002), ("as good", 36, 0.03)):
        api.run(results("p" * passes + "f" * (40 - passes), cost_usd=cost, latency_ms=passes), name=name)
    api.run(results("p" * 39), name="one short")
    api.run(results("p" * 30 + "s" * 10), name="skipping")
    api.run(results("p" * 40), name="cancelled", finish="cancelled")
    for _ in range(6):
        api.run(results("pp"))

    columns = "rank", "mean", "tied_with_best", "cost_usd", "cost_per_case_usd", "latency_p50_ms"
    assert board(api.over_mcp(), *columns) == [
        ("as good", 1, 0.9, True, 1.2, 0.03, 36),
        ("best", 1, 0.9, True, 0.8, 0.02, 36),
        ("close", 3, 0.825, True, 0.08, 0.002, 33),
        ("poor", 4, 0.25, False, 0.04, 0.001, 10),
    ]
    assert board(api, *columns, page_size=1) == board(api, *columns)
    page = api.call("eval_leaderboard")
    assert (page["ranked"], page["left_out"], page["left_out_runs"][-2:]) == (4, 8, ["skipping", "one short"])
    assert board(api, "tied_with_best", grader="cost_usd")[:2] == [("poor", True), ("close", False)]
    page = api.call("eval_leaderboard", run_ids=["poor", "close", "cancelled", "poor"])
    assert ([row["run_name"] for row in page["rows"]], page["left_out_runs"]) == (["close", "poor"], ["cancelled"])
    api.call("eval_run_delete", run_id="as good")
    assert board(api, "rank")[:2] == [("best", 1), ("close", 2)]


def test_filters_choose_the_runs_and_the_cases(api):
    api = dataset(api, ["train"] * 4 + ["test"] * 2, lambda n: ["hard"] * (n in (0, 1, 4)))
    api.run(results("ppffff", cost_usd=1, latency_ms=7), name="a", metadata={"branch": "main"})
    api.run(results("pfpppp"), name="b", metadata={"branch": "main"})
    api.run(results("pppp"), name="train only")
    assert board(api, "n") == [("b", 6), ("a", 6)]
    assert board(api, "n", split="train") == [("train only", 4), ("b", 4), ("a", 4)]
    on_main = {"metadata": {"branch": "main"}, "tag": "hard"}
    assert board(api, "n", "cost_usd", "latency_p50_ms", **on_main) == [("a", 2, 2, 7), ("b", 2, None, None)]
    assert api.call("eval_leaderboard", **on_main)["held_out"] == 1
    assert board(api.revealing(), "n", "rank", **on_main) == [("a", 3, 1), ("b", 3, 1)]


def test_it_follows_a_graders_direction_as_soon_as_that_is_declared(api):
    api = dataset(api, ["train"] * 2)
    api.run(scored("toxicity", [0.1, 0.2]), name="mild")
    api.run(scored("toxicity", [0.7, 0.9]), name="rude")
    assert (board(api)[0], api.call("eval_leaderboard")["direction"]) == (("rude",), "assumed")
    declare(api, toxicity=False)
    assert board(api)[0] == ("mild",)


def test_no_runs_and_runs_of_another_eval(api):
    other = dataset(api, ["train"]).run(results("p"))
    api = dataset(api, ["train"])
    assert [api.call("eval_leaderboard", grader="g")[name] for name in ("rows", "ranked", "left_out")] == [[], 0, 0]
    for name in ("eval_leaderboard", "eval_side_by_side"):
        foreign, unknown = (api.refusal(name, run_ids=[each]) for each in (other["id"], "unknown"))
        assert (foreign.code, foreign.message) == ("NotFound", unknown.message)


def test_runs_stand_side_by_side_case_by_case(api):
    api = dataset(api, ["train", "train", "train", "test"], lambda n: [f"t{n}"])
    api.run(results("pppp", output="right") + results(".f", 2, output="wrong"), name="a")
    api.run(results("pf.f", output="x" * 30_000), name="b")
    page = api.call("eval_side_by_side", run_ids=["a", "b"])
    assert (len(page["rows"]), page["held_out"], [run["name"] for run in page["runs"]]) == (1, 1, ["a", "b"])
    rows = api.rows("eval_side_by_side", run_ids=["a", "b"])
    assert [[cell and cell["value"] for cell in row["cells"]] for row in rows] == [[1, 1], [0.5, 0], [1, None]]
    assert (rows[1]["input"], rows[1]["cells"][0]["output"]) == ("question k01", "wrong")
    assert api.rows("eval_side_by_side", run_ids=["a", "b"], differing=True) == rows[1:]
    assert api.rows("eval_side_by_side", run_ids=["a", "b"], tag="t1") == rows[1:2]


def test_evouna_has_its_order_and_one_tie(api, real_data):
    questions = json.loads((real_data / "runs/evouna_nq.json").read_text())
    api = api.with_dataset([case(f"k{n:02}", "test") for n in range(len(questions))], publish=True)
    for system in ("fid", "gpt35", "chatgpt", "gpt4", "newbing"):
        api.run(results(["p" if each[f"judge_{system}"] else "f" for each in questions]), name=system)
    assert [(name, round(mean * 3018), tied) for name, mean, tied in board(api, "mean", "tied_with_best")] == [
        ("newbing", 2412, True),
        ("gpt4", 2379, True),
        ("chatgpt", 2202, False),
        ("fid", 2081, False),
        ("gpt35", 1976, False),
    ]


def test_a_remembered_board_follows_a_rename_a_deletion_and_a_reused_name(api):
    api = dataset(api, ["train"] * 2)
    first, second = (api.run(results("pp"), name=name) for name in "ab")
    assert board(api, "mean") == [("a", 1), ("b", 1)]
    api.call("eval_run_rename", run_id=first["id"], name="c")
    assert board(api, "mean") == [("b", 1), ("c", 1)]
    api.call("eval_run_delete", run_id=second["id"])
    api.run(results("pf"), name="b")
    assert board(api, "mean") == [("c", 1), ("b", 0.5)]
