import json
from collections import defaultdict

import numpy as np

from ax_evals.server.stats.ranking import ranks, tied_with_best
from bench.verdicts.totals import differences


def leaderboard(passes):
    """By name, best first: the rank, and whether it is tied with the best."""
    names = sorted(passes, key=lambda name: -np.mean(passes[name]))
    runs = [np.array(passes[name], float).reshape(1, -1, 1) for name in names]
    ties = [tied_with_best(differences(runs[0], run)[0], len(runs)) for run in runs]
    return dict(zip(names, zip(ranks([run.mean() for run in runs]), ties, strict=True), strict=True))


def test_means_that_differ_only_by_rounding_share_a_place():
    assert ranks([0.1 + 0.2, 0.3, 0.2, 0, 0]) == [1, 1, 3, 4, 4]


def test_the_more_runs_the_larger_a_lead_must_be():
    runs = {"best": [1] * 30, "second": [0] * 7 + [1] * 23}
    assert leaderboard({"best": runs["best"]}) == {"best": (1, True)}
    assert leaderboard(runs) == {"best": (1, True), "second": (2, False)}
    assert leaderboard(runs | {"third": [0] * 30, "fourth": [0] * 30})["second"] == (2, True)


def test_evouna_has_one_tie(real_data):
    rows = json.loads((real_data / "runs/evouna_nq.json").read_bytes())
    systems = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
    assert leaderboard({name: [row[f"judge_{name}"] for row in rows] for name in systems}) == {
        "newbing": (1, True),
        "gpt4": (2, True),
        "chatgpt": (3, False),
        "fid": (4, False),
        "gpt35": (5, False),
    }


def test_five_of_50_models_share_first_place_and_seven_cases_rule_out_none(real_data):
    rows = json.loads((real_data / "runs/promptfoo/llmmath_50models_v3.json").read_bytes())["results"]["results"]
    passes = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["testIdx"]):
        passes[row["promptIdx"]].append(row["success"])
    places, ties = zip(*leaderboard(passes).values(), strict=True)
    assert (len(places), places.count(1), all(ties)) == (50, 5, True)
