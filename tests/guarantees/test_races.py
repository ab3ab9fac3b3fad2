"""A race has one winner, and loses nothing that was acknowledged."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import pytest

from tests.support.content_hash import hashes_of
from tests.support.request_role import refusal_after_waiting, result_insert
from tests.support.tenants import BLIND_SCOPES, Refused, case


def race(count, attempt):
    """What each of `count` simultaneous attempts returned, or the code it was refused with."""
    start = Barrier(count)

    def run(number):
        start.wait()
        try:
            return attempt(number)
        except Refused as refused:
            return refused.code

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))


def sole_winner(outcomes, others):
    assert Counter(outcome for outcome in outcomes if isinstance(outcome, str)) == {others: len(outcomes) - 1}
    return next(outcome for outcome in outcomes if not isinstance(outcome, str))


@pytest.mark.parametrize("subject", ["agent", "eval", "dataset", "dataset_case"])
def test_twenty_updates_of_what_was_read_once(api, subject):
    api = api.with_dataset([case("a")])
    where, field = {}, "description"
    if subject == "dataset_case":
        where, field = {"id": api.rows("dataset_cases")[0]["id"]}, "input"
    read = api.record(f"{subject}_get", **where)["updated_at"]
    outcomes = race(
        20, lambda n: api.record(f"{subject}_update", **where, expected_updated_at=read, values={field: f"edit {n}"})
    )
    winner = sole_winner(outcomes, "Aborted")
    assert api.record(f"{subject}_get", **where) == winner
    assert winner["updated_at"] > read


def test_twenty_creates_of_one_key(api):
    api = api.with_dataset()
    outcomes = race(20, lambda n: api.record("dataset_case_create", values=case("a", input=n)))
    assert api.rows("dataset_cases") == [sole_winner(outcomes, "AlreadyExists")]
    assert api.record("dataset_get")["case_counts"] == {"train": 1, "validation": 0, "test": 0}


@pytest.mark.parametrize("subject", ["agent", "eval", "dataset"])
def test_twenty_creates_of_one_name(api, subject):
    api = api.with_dataset()
    winner = sole_winner(race(20, lambda _: api.record(f"{subject}_create", values={"name": "one"})), "AlreadyExists")
    assert [row for row in api.rows(f"{subject}_list") if row["name"] == "one"] == [winner]


def test_two_publishes_of_one_number(api):
    api = api.with_dataset([case(f"k{n}") for n in range(200)])
    for version in (1, 2, 3):
        outcomes = race(2, lambda n, v=version: api.record("dataset_publish", values={"version": v, "notes": str(n)}))
        assert api.rows("dataset_versions")[0] == sole_winner(outcomes, "AlreadyExists")
        assert len(api.call("dataset_cases_export", version=version)) == 200


def test_repeated_reveals_and_run_starts_give_one_record(api):
    api = api.with_dataset([case("a", "test")], publish=True)
    reveals = race(10, lambda n: api.record("dataset_reveal", version=1, reason=str(n)))
    runs = race(10, lambda _: api.record("eval_run_create", values={"version": 1, "name": "nightly"}))
    assert (reveals, runs) == (api.rows("dataset_reveals") * 10, api.rows("eval_runs") * 10)
    version = api.record("dataset_version_find")
    assert (version["reveal_count"], version["test_run_count"]) == (1, 0)


def test_a_publish_during_edits_takes_one_instant(api):
    """Each writer moves all of its cases to the next round at once, and then says so."""
    api, acknowledged = api.with_dataset(), [0, 0, 0]

    def write(writer, round):
        cases = [case(f"{n}-{writer}", ("train", "validation")[(n + round) % 2], input=round) for n in range(20)]
        api.call("dataset_cases_upsert", cases=cases, overwrite=True)
        acknowledged[writer] = round

    def attempt(number):
        if number < 3:
            return [write(number, round) for round in range(1, 13)]
        return [(list(acknowledged), api.publish()) for _ in range(6)]

    for writer in range(3):
        write(writer, 0)
    *writers, published = race(4, attempt)
    assert writers == [[None] * 12] * 3
    for at_least, version in [*published, ([12] * 3, api.publish())]:
        rows = api.call("dataset_cases_export", version=version["version"])
        assert hashes_of(rows) == (version["content_hash"], version["split_hashes"])
        assert version["case_counts"] == {"train": 30, "validation": 30, "test": 0}
        for writer in range(3):
            (round,) = {row["input"] for row in rows if row["case_key"].endswith(f"-{writer}")}
            assert round >= at_least[writer]


def test_a_finish_during_recording_counts_exactly_what_was_acknowledged(api):
    keys = [f"k{n:03}" for n in range(190)]
    api = api.with_dataset([case(key) for key in keys], publish=True)
    for _ in range(3):
        run_id = api.run([], finish=None)["id"]

        def attempt(number, run_id=run_id):
            if number == 10:
                return api.record("eval_run_finish", run_id=run_id)
            batch = keys[number - (number > 10) :: 19]
            api.call("eval_results_record", run_id=run_id, results=[{"case_key": k, "status": "passed"} for k in batch])
            return batch

        outcomes = race(20, attempt)
        finished = outcomes.pop(10)
        assert {outcome for outcome in outcomes if isinstance(outcome, str)} <= {"FailedPrecondition"}
        kept = sorted(key for outcome in outcomes if isinstance(outcome, list) for key in outcome)
        assert [row["case_key"] for row in api.rows("eval_results", run_id=run_id, page_size=200)] == kept
        assert finished["summary"].get("all", {"cases": 0})["cases"] == len(kept)


def test_twenty_different_results_for_one_trial(api):
    api = api.with_dataset([case("a")], publish=True)
    run_id = api.run([], finish=None)["id"]

    def attempt(number):
        results = [{"case_key": "a", "status": "passed", "output": number}]
        api.call("eval_results_record", run_id=run_id, results=results)
        return number

    winner = sole_winner(race(20, attempt), "AlreadyExists")
    assert [row["output"] for row in api.rows("eval_results", run_id=run_id)] == [winner]


def test_a_delete_and_a_publish_never_both_win(api):
    for _ in range(5):
        at = api.with_dataset([case("a")])
        calls = [("dataset_delete", {}), ("dataset_publish", {"values": {"version": 1}})]
        deleted, published = race(2, lambda n, at=at, calls=calls: at.call(calls[n][0], **calls[n][1]))
        assert (deleted == "FailedPrecondition") != (published == "NotFound")


def test_paging_while_others_write_repeats_and_skips_nothing(api):
    standing = [f"k{number:03}" for number in range(0, 120, 2)]
    api = api.with_dataset([case(key) for key in standing])

    def attempt(number):
        if number:
            return [row["case_key"] for row in api.rows("dataset_cases", page_size=number)]
        for index in range(119, 0, -6):
            cases = [case(f"k{index:03}"), case(f"k{index - 1:03}", input="edited")]
            api.call("dataset_cases_upsert", cases=cases, overwrite=True)
        return standing

    for keys in race(3, attempt):
        assert keys == sorted({*keys, *standing})


def test_max_test_runs_admits_no_more_of_many_simultaneous_runs(api):
    api = api.with_dataset([case("t", "test")], publish=True)
    api.publish()
    api.call("dataset_update", expected_updated_at=api.record("dataset_get")["updated_at"], values={"max_test_runs": 3})
    runs = [api.run([], 1 + number % 2, finish=None, scores_test=True)["id"] for number in range(12)]
    results = [{"case_key": "t", "status": "passed"}]
    outcomes = race(12, lambda n: api.record("eval_results_record", run_id=runs[n], results=results)["recorded"])
    assert Counter(outcomes) == {1: 3, "FailedPrecondition": 9}
    assert [version["test_run_count"] for version in api.rows("dataset_versions")] == [3, 3]


def test_a_blind_publish_waits_for_a_first_test_result_and_is_then_refused(server, org):
    api = org.user().with_dataset([case("t", "test"), case("u", "test")], publish=True)
    blind, run = org.user(scopes=BLIND_SCOPES).at(**api.ids), api.run([], finish=None)
    blind.call("dataset_cases_upsert", cases=[case("v", "test")])
    refused = refusal_after_waiting(server, api, result_insert(run["id"], "t"), blind.publish)
    assert refused.code == "PermissionDenied"


def test_a_publish_and_a_first_test_result_never_lose_the_wear(api):
    for _ in range(5):
        at = api.with_dataset([case("t", "test")], publish=True)
        at.call("dataset_cases_upsert", cases=[case("u", "test")])
        run_id, results = at.run([], finish=None)["id"], [{"case_key": "t", "status": "passed"}]
        calls = [partial(at.call, "eval_results_record", run_id=run_id, results=results), at.publish]
        race(2, lambda n, calls=calls: calls[n]())
        assert [version["test_run_count"] for version in at.rows("dataset_versions")] == [1, 1]
