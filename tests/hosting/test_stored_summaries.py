"""Summaries and trend points that release 0.1.0 stored come to equal those of the same results recorded today."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pytest
from scipy import stats

from tests.support.backups import restore
from tests.support.hosting import managed_database, own_cluster
from tests.support.processes import Server, query
from tests.support.tenants import Api

RELEASES = Path(__file__).with_name("releases")
SPLITS = {"a": "train", "b": "validation", "c": "test", "d": "train"}
RUNS = {
    "trials": [
        (key, trial, "passed" if key != "a" or trial > 1 else "failed", {"rate": trial / 7, "size": ord(key) * trial})
        for key in SPLITS
        for trial in (1, 2, 3)
    ],
    "scores": [
        ("a", 1, "completed", {"judge": 0.3, "same": 7}),
        ("d", 1, "completed", {"judge": 1, "same": 7}),
        ("b", 1, "error", {}),
        ("c", 1, "completed", {"same": 7}),
    ],
}


def statistic(values):
    """As 0.1.0 gave it for values that are not all 0 or 1."""
    means = [fmean(trials) for trials in values.values()]
    n, mean = len(means), fmean(means) if means else None
    stderr = stats.sem(means) if n > 1 else None
    margin = None if stderr is None else stats.t.ppf(0.975, n - 1) * stderr
    low, high = (None, None) if margin is None else (mean - margin, mean + margin)
    return {"n": n, "mean": mean, "stderr": stderr, "ci_low": low, "ci_high": high}


def old_summary(results):
    summary = {}
    for split in ("all", "train", "validation", "test"):
        passes, graders = defaultdict(list), defaultdict(lambda: defaultdict(list))
        for key, _, status, scores in (result for result in results if split in ("all", SPLITS[result[0]])):
            if status != "completed":
                passes[key].append(status == "passed")
            for grader, score in scores.items():
                graders[grader][key].append(score)
        summary[split] = {
            "pass_rate": statistic(passes),
            "pass_hat_k": {"1": statistic(passes)["mean"]} if passes else {},
            "graders": {grader: statistic(graders[grader]) for grader in sorted(graders)},
            "latency_ms": {"p50": 100 / 3, "p95": 100 / 3},
        }
    return summary


def store_as_the_release_did(url, name, results):
    summary = old_summary(results)
    [(run_id,)] = query(
        url,
        """insert into ax.runs select (json_populate_record(r, $1)).* from ax.runs r
        where name like 'run-%' returning id""",
        json.dumps(
            {"id": f"00000000-0000-0000-0000-{ord(name[0]):012}", "name": name, "summary": summary}
            | {"graders": list(summary["all"]["graders"]), "finished_at": "2999-01-01T00:00:00Z"}
        ),
    )
    for key, trial, status, scores in results:
        query(
            url,
            """insert into ax.results (org_id, run_id, case_key, trial, status, scores, split, tags, content_id,
                body_digest, case_fingerprint, failed_graders, digest)
            select org_id, $1, case_key, $3, $4, $5, split, tags, content_id, body_digest,
                ('x' || encode(sha256(convert_to(case_key, 'UTF8') || body_digest), 'hex'))::bit(64)::bigint, '[]', ''
            from ax.snapshot_rows where case_key = $2 and to_version > 2""",
            *(run_id, key, trial, status, json.dumps(scores)),
        )
    points = [
        {"run_id": str(run_id), "run_name": name, "finished_at": "2999-01-01T00:00:00Z", "cases_hash": "old", **figures}
        | {"split": split, "grader": grader, "rank": -index, "is_pass_rate": grader == "pass_rate"}
        for split, entry in summary.items()
        for index, (grader, figures) in enumerate([*entry["graders"].items(), ("pass_rate", entry["pass_rate"])])
        if figures["n"]
    ]
    query(
        url,
        """insert into ax.trend_points select (json_populate_record(p, point)).*
        from (select p::ax.trend_points from ax.trend_points p limit 1) like_this, json_array_elements($1) point""",
        json.dumps(points),
    )


@pytest.fixture(scope="module")
def api():
    with own_cluster() as cluster:
        url = managed_database(cluster)
        restore(RELEASES / "0.1.0.dump", url)
        query(url, "alter table ax.results disable trigger user")
        for name, results in RUNS.items():
            store_as_the_release_did(url, name, results)
        query(url, "alter table ax.results enable trigger user")
        recorded = json.loads((RELEASES / "0.1.0.json").read_text())
        with Server(database_url=url) as server:
            yield Api(server.url, recorded["admin"]["token"], recorded["ids"])


@pytest.mark.parametrize("name", RUNS)
def test_they_follow_todays_rules(api, name):
    fields = ("case_key", "trial", "status", "scores")
    today = api.run([dict(zip(fields, result, strict=True), latency_ms=100 / 3) for result in RUNS[name]], version=2)
    stored = api.record("eval_run_get", run_id=name)
    assert api.record("eval_get")["latest_run"]["id"] == today["id"]
    assert list(stored["summary"]) == list(today["summary"])
    for split, entry in today["summary"].items():
        for part in ("pass_rate", "graders", "latency_ms"):
            assert stored["summary"][split][part] == entry[part], (split, part)
        assert stored["summary"][split]["pass_hat_k"].get("1") == entry["pass_hat_k"].get("1")
        for grader in ("pass_rate", *entry["graders"]):
            points = api.rows("eval_trend", grader=grader, split=None if split == "all" else split)
            then, now = (
                [[point[part] for part in ("n", "mean", "ci_low", "ci_high", "cases_hash")] for point in own]
                for own in ([point for point in points if point["run_id"] == run["id"]] for run in (stored, today))
            )
            assert then == now, (split, grader)
    compared = api.call("eval_compare", base_run_id=name, run_id=today["id"])
    assert (compared["comparison"]["delta"], compared["rows"]) == (0, [])
