import json
from functools import partial

import pytest

from tests.support.logs import ax_at, write_lines
from tests.support.paired import results
from tests.support.tenants import case

GATE = "--fail-on-regression"


@pytest.fixture
def api(api):
    return api.with_dataset([case(f"k{n:02}", "test") for n in range(8)], publish=True).revealing()


@pytest.fixture
def compare(api):
    return partial(ax_at(api), "runs", "compare")


@pytest.mark.parametrize(
    ("candidate", "finish", "flags", "status", "message"),
    [
        ("pppppppf", "completed", [GATE], 0, ""),
        ("ffffffff", "completed", [], 0, ""),
        ("ffffffff", "completed", [GATE], 1, "regressed (p = 0.0078)"),
        ("eeeeeeee", "completed", [GATE], 1, "regressed"),
        ("pppppppf", "completed", ["--max-broken", 1], 0, ""),
        ("pppppppf", "completed", ["--max-broken", 0], 1, "1 case broke"),
        ("pppp....", "completed", [GATE], 2, "lacks scored results for 4 cases"),
        ("ppppssss", "completed", ["--max-broken", 0], 2, "lacks scored results for 4 cases"),
        ("pppp....", "completed", [], 0, "Take care"),
        ("pppppppp", "failed", [GATE], 2, "candidate run is failed"),
        ("pppppppp", None, [GATE], 2, "candidate run is running"),
        ("pppppppp", "completed", [GATE, "--split", "train"], 2, "no case can be paired"),
    ],
)
def test_the_gate(api, compare, candidate, finish, flags, status, message):
    api.run(results("pppppppp"), name="base")
    api.run(results(candidate), name="candidate", finish=finish)
    errors = compare("base", "candidate", *flags, status=status).err
    assert message in errors
    assert bool(errors) == bool(message)


def test_a_case_dropped_from_the_dataset_does_not_stop_the_gate(api, compare):
    api.run(results("pppppppp"), name="base")
    api.call("dataset_cases_import", lines=[case("k07", "test", active=False, metadata={})], overwrite=True)
    api.publish()
    api.run(results("ppppppp"), name="candidate", version=2)
    api.revealing(2)
    assert "Left out 1 case: 1 not in both versions" in compare("base", "candidate", GATE).out


def test_latest_is_another_completed_run_on_the_same_dataset(api, compare):
    main = {"metadata": {"branch": "main"}}
    api.run(results("p"), name="main", **main)
    api.run(results("p"), name="feature")
    api.run(results("p"), name="crashed", finish="failed", **main)
    api.with_dataset([case("k00")], publish=True).run(results("p"), **main)
    api.run(results("p"), name="candidate", **main)
    assert compare("latest:branch=main", "candidate", "--json").json["base_run"]["name"] == "main"
    assert compare("latest", "candidate", "--json").json["base_run"]["name"] == "feature"


def test_markdown_keeps_names_as_text(api, compare):
    key = "a|b `c` <img>"
    api = api.with_dataset([case(key), case("other", "test")], publish=True).revealing()
    for name, status in (("base", "passed"), ("@everyone", "failed")):
        api.run([{"case_key": each, "status": status} for each in (key, "other")], name=name)
    lines = compare("base", "@everyone", "--markdown", "--max-broken", 1, status=1).out.splitlines()
    assert lines[:5:2] == [
        "### Evals: inconclusive",
        "**The gate failed: 2 cases broke, and --max-broken is 1.**",
        "`@everyone` (version 1) against `base` (version 1), by `pass_rate`.",
    ]
    assert "| all | 2 | 100.0% | 0.0% | -100.0% | -100.0% to +86.3% | 0.5 | 0 | 2 | inconclusive |" in lines
    assert "| `` a\\|b `c` <img> `` | train | broken | 1 | 0 |" in lines
    assert not [line for line in lines if "other" in line]
    assert lines[-1] == "1 test case changed. Test cases are counted, and not listed."
    assert "1 more row not listed; raise `--limit`." in compare("base", "@everyone", "--limit", 1).out


def test_gsm8k(api, compare, real_data, tmp_path):
    ax, dataset = ax_at(api), ("--dataset", "gsm8k")
    ax("datasets", "create", "gsm8k")
    ax("datasets", "import", real_data / "datasets/gsm8k_test.jsonl", *dataset, "--split", "test", "--publish")
    rows = [json.loads(line) for line in (real_data / "runs/gsm8k_model_solutions.jsonl").read_text().splitlines()]
    for name, system, count in (
        ("a", "175b_finetuning", 1319),
        ("b", "6b_verification", 1319),
        ("half", "6b_verification", 660),
    ):
        lines = [{"input": r["question"], "status": "passed" if r[system]["is_correct"] else "failed"} for r in rows]
        ax("runs", "import", write_lines(tmp_path / name, lines[:count]), *dataset, "--name", name)

    report = compare("a", "b", GATE, "--json").json
    found = report["comparison"]
    assert (found["fixed"], found["broken"], found["verdict"], report["rows"]) == (209, 152, "improved", [])
    assert [round(found[name], 5) for name in ("delta", "ci_low", "ci_high")] == [0.04321, 0.01453, 0.0723]
    assert round(found["p_value"], 7) == 0.0031507
    compare("b", "a", GATE, status=1)
    compare("a", "half", GATE, status=2)


@pytest.mark.parametrize("finish", ["failed", None])
def test_the_gate_does_not_judge_an_older_run_in_place_of_a_crashed_latest(api, compare, finish):
    api.run(results("pppppppp"), name="base")
    api.run(results("pppppppp"), name="older")
    assert compare("base", "latest", GATE, "--json").json["run"]["name"] == "older"
    api.run(results("pp"), name="crashed", finish=finish)
    assert "not completed" in compare("base", "latest", GATE, status=2).err
