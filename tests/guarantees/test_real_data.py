"""Public eval data goes in, and the tools give back the figures that its makers report."""

import json

import pytest

from tests.support.content_hash import hashes_of

CORRECT = {"6b_finetuning": 286, "6b_verification": 515, "175b_finetuning": 458, "175b_verification": 742}


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_gsm8k(api, real_data):
    splits = ("train", "train", "train", "validation", "test")
    cases = [
        {"case_key": f"{number:04}", "split": splits[number % 5], "input": row["question"], "expected": row["answer"]}
        for number, row in enumerate(read_lines(real_data / "datasets/gsm8k_test.jsonl"))
    ]
    api = api.with_dataset(cases)
    tools = api.over_mcp()
    version = tools.publish()
    assert version["case_counts"] == {"train": 792, "validation": 264, "test": 263}
    assert (version["content_hash"], version["split_hashes"]) == hashes_of(cases)

    solutions = read_lines(real_data / "runs/gsm8k_model_solutions.jsonl")
    for system, correct in CORRECT.items():
        results = [
            {
                "case_key": case["case_key"],
                "status": "passed" if row[system]["is_correct"] else "failed",
                "scores": {"correct": int(row[system]["is_correct"])},
                "output": row[system]["solution"],
            }
            for case, row in zip(cases, solutions, strict=True)
        ]
        run = api.run(results, name=system)
        summary = tools.record("eval_run_get", run_id=system)["summary"]["all"]
        assert (summary["cases"], summary["missing"], summary["results"]["passed"]) == (1319, 0, correct)
        assert summary["pass_rate"] == pytest.approx(summary["graders"]["correct"])
        listed = tools.rows("eval_results", status="passed", fields=["status"], page_size=200)
        assert len(listed) + run["summary"]["test"]["results"]["passed"] == correct

    trend = tools.rows("eval_trend", grader="correct")
    assert [(point["run_name"], round(point["mean"] * point["n"])) for point in trend] == [*CORRECT.items()][::-1]
    assert (trend[0]["ci_low"], trend[0]["ci_high"]) == pytest.approx((0.53563, 0.58910), abs=5e-6)
    assert len({point["cases_hash"] for point in trend}) == 1

    compared = tools.call("eval_compare", base_run_id="175b_finetuning", run_id="6b_verification")["comparison"]
    figures = [compared[name] for name in ("fixed", "broken", "delta", "ci_low", "ci_high", "p_value")]
    assert figures == pytest.approx([209, 152, 0.04321, 0.01453, 0.07230, 0.0031507], abs=5e-6)

    read_back = tools.rows("dataset_version_cases", version=1)
    assert [row.get("input") for row in read_back] == [None if c["split"] == "test" else c["input"] for c in cases]


def events_of(messages):
    for message in messages:
        if message["content"]:
            yield {"type": "message", "name": message["role"], "data": message["content"]}
        for call in message.get("tool_calls") or ():
            yield {"type": "tool_call", "name": call["function"]["name"], "data": call["function"]["arguments"]}


def test_tau_bench(api, real_data):
    trials = json.loads((real_data / "runs/tau_bench_gpt4o_airline.json").read_bytes())
    tasks = {str(trial["task_id"]): trial["info"]["task"] for trial in trials}
    cases = [{"case_key": key, "split": "validation", "input": task["instruction"]} for key, task in tasks.items()]
    results = [
        {
            "case_key": str(trial["task_id"]),
            "trial": trial["trial"] + 1,
            "status": "passed" if trial["reward"] == 1 else "failed",
            "events": list(events_of(trial["traj"])),
        }
        for trial in trials
    ]
    api = api.with_dataset(cases, publish=True)
    tools, run_id = api.over_mcp(), api.run(results)["id"]

    summary = tools.record("eval_run_get", run_id=run_id)["summary"]["all"]
    assert summary["pass_hat_k"] == pytest.approx({"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}, abs=5e-4)
    assert summary["pass_rate"]["n"] == 50

    tool_calls = 0
    for result in results:
        events, token = [], None
        while token != "":
            where = {"run_id": run_id, "case_key": result["case_key"], "trial": result["trial"]}
            page = tools.call("eval_result_detail", **where, page_size=20, events_page_token=token)
            events, token = events + page["events"], page["eventsNextPageToken"]
        assert events == [event | {"timestamp": None} for event in result["events"]]
        tool_calls += sum(event["type"] == "tool_call" for event in events)
    assert tool_calls == 1164
