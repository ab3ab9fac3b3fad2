import random
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest

from tests.guarantees.test_database import outcomes
from tests.support.logs import ax_at
from tests.support.tenants import case
from tests.support.world import EVERY_SCOPE

KEYS = [f"k{n:02}" for n in range(40)]
BLIND = ("evals:read", "runs:write")


def result(key, passed=True, **fields):
    status = "passed" if passed else "failed"
    return {"case_key": key, "status": status, "scores": {"judge": int(passed)}, "output": f"said {key}"} | fields


@pytest.fixture
def api(api):
    api = api.with_dataset([*map(case, KEYS), case("t", "test")], publish=True)
    api.run([result(key, n % 4 > 0) for n, key in enumerate([*KEYS, "t"])], name="first")
    return api


def queue(api, run="first", **options):
    return [row["case_key"] for row in api.rows("eval_review_queue", run_id=run, **options)]


def label(api, keys, run="first", **fields):
    labels = [{"case_key": key} | (fields or {"passed": True}) for key in keys]
    return api.record("eval_labels_record", run_id=run, labels=labels)


def test_the_queue_is_shuffled_alike_for_every_run_and_shrinks(api):
    order = queue(api, page_size=7)
    assert sorted(order) == KEYS != order
    api.run([result(key, trial=trial, output="new") for key in KEYS[:30] for trial in (2, 3)], name="second")
    assert api.rows("eval_review_queue", run_id="second") == [
        {"case_key": key, "trial": 2} for key in order if key < "k30"
    ]
    label(api, order[:3])
    assert queue(api) == order[3:]
    assert api.call("eval_review_queue", run_id="first")["held_out"] == 1


def test_the_newest_label_counts_and_carries_its_author(org, api):
    colleague = org.user(email="colleague@example.com").at(**api.ids)
    assert label(api, ["k01"], passed=False, category=" Wrong  Tone", comment="Curt.") == {
        "recorded": 1,
        "unchanged": 0,
    }
    assert label(api, ["k01"], passed=False, category="wrong tone", comment="Curt.") == {"recorded": 0, "unchanged": 1}
    found = api.call("eval_agreement")
    assert found["categories"] == [{"category": "wrong tone", "failed": 1, "passed": 0}]
    assert [(row["case_key"], row["grader_passed"], row["comment"]) for row in found["rows"]] == [
        ("k01", True, "Curt.")
    ]

    label(colleague, ["k01"])
    newest, older = api.over_mcp().call("eval_result_detail", run_id="first", case_key="k01")["labels"]
    assert (newest["author"], newest["passed"], older["comment"]) == ("colleague@example.com", True, "Curt.")
    assert api.call("eval_agreement")["agreement"]["both_passed"] == 1
    label(api, ["k01"], withdrawn=True)
    assert (api.call("eval_agreement")["agreement"]["labelled"], "k01" in queue(api)) == (0, True)


def test_only_what_is_new_needs_a_label(api):
    def said(text, time="2026-01-01T00:00:00Z"):
        return {"type": "message", "data": text, "timestamp": time}

    api.run([result(key, events=[said("a\0")]) for key in KEYS], name="traced")
    label(api, KEYS, "traced")
    api.call("dataset_cases_upsert", cases=[case("k00", expected="other"), case("k01", tags=["new"])], overwrite=True)
    api.publish()
    judged = [{"type": "grader"}, {"type": "model", "data": {"grader": "judge"}}]
    later = {key: result(key, False, events=[said("a\0", "2026-02-02T00:00:00Z"), *judged]) for key in KEYS}
    later["k02"]["output"], later["k03"]["events"] = "another", [said("b")]
    api.run(list(later.values()), 2, name="later")
    assert sorted(queue(api, "later")) == ["k00", "k02", "k03"]
    assert api.call("eval_agreement", run_id="later")["agreement"]["person_only"] == 37


def test_only_the_labelled_start_of_the_queue_is_a_sample(api):
    order = queue(api)
    label(api, order[1:20])
    early = api.call("eval_agreement")["agreement"]
    assert (early["corrected"], early["sampled"], early["labels_needed"]) == (None, 0, 1)
    label(api, order[:1])
    before = api.call("eval_agreement")["agreement"]
    assert (before["sampled"], before["corrected"]["mean"], before["corrected"]["n"], before["grader_rate"]) == (
        20,
        1,
        40,
        0.75,
    )
    label(api, order[21:], passed=False)
    after = api.call("eval_agreement", grader="judge")["agreement"]
    assert (after["labelled"], after["sampled"], after["corrected"]) == (39, 20, before["corrected"])
    assert len(api.rows("eval_agreement", page_size=2)) == after["grader_only"] + after["person_only"] > 2
    assert "It has: judge" in api.refusal("eval_agreement", grader="other").message

    printed = ax_at(api)("runs", "agreement", "latest").out
    assert all(
        words in printed for words in ("of 39 labels", "People would pass 100.0%", "Left out 1 hidden test case")
    )


def test_where_lower_is_better_a_low_score_passes(api):
    values = {"graders": [{"name": "toxic", "higher_is_better": False}]}
    api.call("eval_update", expected_updated_at=api.record("eval_get")["updated_at"], values=values)
    api.run([result(key, scores={"toxic": score}) for key, score in zip(KEYS, (0, 0.1, 0.9), strict=False)])
    label(api, KEYS[:3])
    assert [row["case_key"] for row in api.rows("eval_agreement", grader="toxic")] == ["k02"]


@pytest.mark.parametrize(
    ("second", "code"),
    [
        ({"case_key": "unknown", "passed": True}, "NotFound"),
        ({"case_key": "k01", "trial": 2, "passed": True}, "NotFound"),
        ({"case_key": "t", "passed": True}, "FailedPrecondition"),
        ({"case_key": "k00", "trial": 1, "passed": False}, "InvalidArgument"),
        ({"case_key": "k01"}, "InvalidArgument"),
        ({"case_key": "k01", "passed": None}, "InvalidArgument"),
        ({"case_key": "k01", "passed": "no"}, "InvalidArgument"),
        ({"case_key": "k01", "passed": True, "comment": "x" * 2001}, "InvalidArgument"),
    ],
)
def test_a_batch_is_all_or_nothing(api, second, code):
    refused = api.refusal("eval_labels_record", run_id="first", labels=[{"case_key": "k00", "passed": True}, second])
    assert (refused.code, "labels[1]" in refused.message, len(queue(api))) == (code, True, 40)


def test_a_label_is_hidden_whenever_its_result_is(server, org, api):
    reviewer = org.user().at(**api.ids).revealing()
    label(reviewer, ["t"], passed=True, category="secret", comment="secret")
    assert "secret" in reviewer.post("eval_agreement").text
    assert [each.call("eval_label_categories")["categories"] for each in (reviewer, api)] == [["secret"], []]
    for other in (api, org.user(scopes=BLIND).at(**api.ids)):
        assert "secret" not in other.post("eval_agreement").text
        assert (other.call("eval_agreement")["agreement"]["labelled"], "t" in queue(other)) == (0, False)
        assert outcomes(server, other, ["select * from labels"]) == [[]]
    changes = ["update labels set passed = false", "delete from labels"]
    assert {type(refusal) for refusal in outcomes(server, reviewer, changes)} == {asyncpg.InsufficientPrivilegeError}


def test_reviewers_at_once_get_different_cases(org, api):
    reviewers = [org.user().at(**api.ids) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        claims = list(threads.map(lambda each: each.record("eval_review_next", run_id="first"), reviewers))
    assert [claim["case_key"] for claim in sorted(claims, key=lambda claim: claim["place"])] == queue(api)[:4]
    assert reviewers[2].record("eval_review_next", run_id="first") == claims[2]
    label(reviewers[2], [claims[2]["case_key"]])
    assert reviewers[2].record("eval_review_next", run_id="first")["place"] == 5
    label(api, KEYS)
    assert api.record("eval_review_next", run_id="first") is None


def test_the_next_case_is_the_queues_first_whatever_has_happened(api):
    chance, running = random.Random(0), api.run([result(key, output="new") for key in KEYS[:5]], finish=None)
    for step in range(24):
        if step == 12:
            api.revealing()
            api.call("eval_results_record", run_id=running["id"], results=[result(key) for key in KEYS[5:]])
        for run in ("first", running["id"]):
            waiting, claim = queue(api, run), api.record("eval_review_next", run_id=run)
            assert [claim["case_key"]] == waiting[:1] if claim else not waiting
            if waiting:
                label(api, waiting[: chance.randint(1, 2)], run)
        if step % 5 == 4:
            label(api, chance.sample(KEYS, 4), withdrawn=True)
    label(api, [*KEYS, "t"], withdrawn=True)
    for place in (1, 4, 7):
        assert api.record("eval_review_next", run_id="first")["place"] == place
        label(api, queue(api)[:3])


def test_an_erased_results_label_no_longer_counts_even_if_it_had_no_output(org, api):
    api.run([result("k01", output=None)], name="silent")
    label(api, ["k01"], "silent")
    assert api.call("eval_agreement", run_id="silent")["agreement"]["labelled"] == 1
    org.user("admin", EVERY_SCOPE).at(**api.ids).call("dataset_cases_erase", case_keys=["k01"], reason="Asked")
    assert api.call("eval_agreement", run_id="silent")["agreement"]["labelled"] == 0
