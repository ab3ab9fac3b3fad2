"""EVOUNA's published verdicts (Wang et al.), as labels on a grader that looks for the golden answer."""

import json
import random
from functools import cache

import pytest

from ax_evals.server.stats.correction import Part, corrected_rate

SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
estimate = cache(lambda *parts: corrected_rate(parts))


@pytest.fixture(scope="module")
def questions(real_data):
    return json.loads((real_data / "runs/evouna_nq.json").read_text())


def verdicts(questions, system):
    """For each question: the grader's, and the person's."""
    return [
        (
            any(answer in row[f"answer_{system}"].lower() for answer in row["golden_answer"].lower().split("/")),
            row[f"judge_{system}"],
        )
        for row in questions
    ]


def test_the_published_counts(api, questions):
    keys, pairs = [f"{n:04}" for n in range(len(questions))], verdicts(questions, "chatgpt")
    cases = [
        {"case_key": key, "split": "train", "input": row["question"]} for key, row in zip(keys, questions, strict=True)
    ]
    api = api.with_dataset(cases, publish=True)
    rows = list(zip(keys, pairs, questions, strict=True))
    results = [
        {"case_key": key, "status": "passed" if said else "failed", "output": row["answer_chatgpt"]}
        for key, (said, _), row in rows
    ]
    run, labels = api.run(results), [{"case_key": key, "passed": passed} for key, (_, passed), _ in rows]
    for start in range(0, len(labels), 1000):
        api.call("eval_labels_record", run_id=run["id"], labels=labels[start : start + 1000])
    found = api.over_mcp().call("eval_agreement")["agreement"]
    assert [found[name] for name in ("both_passed", "grader_only", "person_only", "both_failed")] == [
        1651,
        65,
        551,
        751,
    ]
    assert (round(found["kappa"], 4), found["sampled"]) == (0.5643, 3018)
    assert found["corrected"]["mean"] == pytest.approx(2202 / 3018, abs=1e-6)


@pytest.mark.parametrize("size", [100, 200])
@pytest.mark.parametrize("system", SYSTEMS)
def test_the_corrected_rate_covers_the_truth_with_fewer_labels(questions, system, size):
    pairs, chance, samples = verdicts(questions, system), random.Random(size), 1000
    truth, passing = sum(passed for _, passed in pairs) / len(pairs), sum(said for said, _ in pairs)
    covered, width, width_alone = 0, 0.0, 0.0
    for _ in range(samples):
        count = chance.sample(pairs, size).count
        parts = (
            Part(passing, count((True, True)), count((True, False))),
            Part(len(pairs) - passing, count((False, True)), count((False, False))),
        )
        found, alone = (
            estimate(*parts),
            estimate(Part(len(pairs), parts[0].passed + parts[1].passed, parts[0].failed + parts[1].failed)),
        )
        covered += found["ci_low"] <= truth <= found["ci_high"]
        width, width_alone = (
            width + found["ci_high"] - found["ci_low"],
            width_alone + alone["ci_high"] - alone["ci_low"],
        )
    assert covered / samples >= 0.93
    # A width falls with the square root of the number of labels.
    assert (width_alone / width) ** 2 >= 1.4
