import re

from playwright.sync_api import expect

from tests.support.console import eval_path, text_of
from tests.support.tenants import case


def compared(visitor, api, *runs):
    page = visitor.get(f"{eval_path(api)}/compare", params={"pick": [run["id"] for run in runs]})
    while page.is_redirect:
        page = visitor.get(page.headers["location"])
    return text_of(page)


def test_of_several_trials_the_outputs_shown_are_those_that_differ(api, visitor):
    api = api.with_dataset([case("k")], publish=True)

    def run(name, *statuses):
        trials = enumerate(statuses, 1)
        return api.run([{"case_key": "k", "trial": n, "status": s, "output": f"{name}-{s}"} for n, s in trials])

    base, candidate = run("old", "failed", "passed", "passed"), run("new", "passed", "skipped", "failed")
    assert re.findall(r"(?:old|new)-\w+", compared(visitor, api, candidate, base)) == ["old-passed", "new-failed"]


def test_a_gain_on_train_alone_is_called_out(api, visitor):
    cases = [case(f"{split}{n}", split) for split in ("train", "test") for n in range(10)]
    api = api.with_dataset(cases, publish=True)
    api.run([{"case_key": c["case_key"], "status": "failed"} for c in cases])
    tuned = api.run(
        [{"case_key": c["case_key"], "status": "passed" if c["split"] == "train" else "failed"} for c in cases]
    )
    text = compared(visitor, api, tuned)
    assert all(words in text for words in ("Improved", "+50.0 points", "10 fixed and 0 broken", "may be overfitting"))


def test_runs_without_verdicts_are_compared_on_their_grader(api, visitor):
    api = api.with_dataset([case("k")], publish=True)
    runs = [api.run([{"case_key": "k", "status": "completed", "scores": {"bleu": score}}]) for score in (0.25, 0.5)]
    assert "bleu went from 0.25" in compared(visitor, api, *runs)
    assert "bleu, 1 case" in visitor.get("/").text


def test_too_few_or_too_many_picks_get_a_way_on(api, visitor):
    api = api.with_dataset([case("k")], publish=True)
    runs = [api.run([]) for _ in range(13)]
    assert "Name a base run" in compared(visitor, api, runs[0])
    assert "Nothing to compare" in compared(visitor, api, *runs[:2])
    assert "3 runs side by side" in compared(visitor, api, *runs[:3])
    assert "At most 12 runs fit side by side, and 13 were picked" in compared(visitor, api, *runs)
    assert [path for path, page in visitor.crawl().items() if page.status_code >= 400] == []


def test_changing_a_run_keeps_the_filters(api, visitor, tab):
    api = api.with_dataset([case("k")], publish=True)
    for name, score in (("one", 1), ("two", 0.5), ("three", 0.25)):
        api.run([{"case_key": "k", "status": "passed", "scores": {"tone": score}}], name=name)
    filters = "grader=tone&split=train&change=broken"
    visitor.open(tab, f"{eval_path(api)}/compare?base=one&run=two&{filters}")
    tab.get_by_label("Candidate").fill("three")
    tab.get_by_role("button", name="Compare").click()
    expect(tab).to_have_url(re.compile(f"base=one&run=three&{filters}$"))
    expect(tab.locator(".verdict")).to_contain_text("tone went from 1 in one to 0.25 in three")
    assert "Neither of those runs has" in visitor.get(f"{eval_path(api)}/compare?base=one&run=two&grader=gone").text


def test_hidden_cases_count_in_the_totals_and_not_beside_the_list(api, visitor):
    cases = [case(f"{split}{n}", split) for split in ("train", "test") for n in range(3)]
    api = api.with_dataset(cases, publish=True)

    def run(status, cases=cases, **options):
        return api.run([{"case_key": c["case_key"], "status": status} for c in cases], **options)

    base = run("passed")
    text = compared(visitor, api, base, run("failed"))
    assert all(words in text for words in ("6 broken", "broken 3", "3 hidden test cases are never listed"))
    text = compared(visitor, api, base, run("failed", finish=None))
    assert "3 hidden test cases could not be paired: test totals come when both runs have finished" in text
    assert "did not cover the same test cases" in compared(visitor, api, base, run("failed", cases[:5]))


def test_every_metric_is_compared_and_an_assumed_direction_or_a_changed_grader_is_named(api, visitor, tab):
    cases = [case(str(n), tags=["safety"] if n < 8 else ["chat"]) for n in range(20)]
    api = api.with_dataset(cases, publish=True)

    def run(name, toxicity, price, failing):
        measures = {"scores": {"toxicity": toxicity}, "latency_ms": 100 * price, "cost_usd": price / 100}
        results = [{"case_key": str(n), "status": "failed" if n < failing else "passed", **measures} for n in range(20)]
        api.run(results, name=name, metadata={"grader_fingerprints": {"toxicity": name}})

    run("old", 0.1, 1, failing=0)
    run("new", 0.65, 10, failing=8)
    visitor.open(tab, f"{eval_path(api)}/compare?base=old&run=new")
    rows = tab.get_by_role("region", name="Every metric").locator("tbody tr")
    expect(rows.filter(has_text="Latency")).to_contain_text(re.compile(r"regressed\s+\+900 ms"))
    expect(rows.filter(has_text="Cost")).to_contain_text(re.compile(r"regressed\s+\+\$0.09"))
    expect(rows.filter(has_text="Error rate")).to_contain_text("inconclusive")
    expect(rows.filter(has_text="toxicity")).to_contain_text(re.compile(r"higher assumed better\s+grader changed"))
    expect(tab.locator(".verdict")).to_contain_text(re.compile("Also regressed.*Latency.*toxicity changed", re.DOTALL))

    tab.get_by_role("region", name="Tags that moved most").get_by_role("link", name="safety").click()
    expect(tab.locator(".verdict")).to_contain_text(
        re.compile("Regressed in safety.*100.0% in old.*0.0% in new", re.DOTALL)
    )
    rows.get_by_role("link", name="toxicity").click()
    expect(tab.locator(".verdict")).to_contain_text("higher is assumed to be better")
    declared = {"graders": [{"name": "toxicity", "higher_is_better": False}]}
    api.call("eval_update", values=declared, expected_updated_at=api.record("eval_get")["updated_at"])
    tab.reload()
    expect(tab.locator(".verdict")).to_contain_text(re.compile("Regressed in safety.*Lower is better", re.DOTALL))


def test_previous_is_the_same_run_everywhere_and_covers_the_cases(api, visitor):
    api = api.with_dataset([case(str(n)) for n in range(10)], publish=True)

    def run(name, passing, cases=10):
        return api.run(
            [{"case_key": str(n), "status": "passed" if n < passing else "failed"} for n in range(cases)], name=name
        )

    base, _, candidate = run("main", 9), run("smoke", 1, cases=2), run("next", 3)
    assert api.call("eval_compare")["base_run"]["id"] == base["id"]
    assert "90.0% in main to 30.0% in next" in compared(visitor, api, candidate)
    for path in (eval_path(api), f"{eval_path(api)}/runs/{candidate['id']}"):
        assert f'compare?pick={candidate["id"]}">Compare with previous' in visitor.get(path).text
    assert "No earlier completed run covers the cases of main" in compared(visitor, api, base)


def test_three_picked_runs_are_shown_side_by_side(api, visitor, tab):
    api = api.with_dataset([case("easy"), case("hard", tags=["math"]), case("secret", "test")], publish=True)
    for name in ("ada", "bee", "cat"):
        statuses = {"easy": "passed", "hard": "passed" if name == "bee" else "failed", "secret": "passed"}
        api.run([{"case_key": k, "status": s, "output": f"{name} on {k}"} for k, s in statuses.items()], name=name)
    visitor.open(tab, eval_path(api))
    for name in ("ada", "bee", "cat"):
        tab.get_by_label(f"Pick {name}").check()
    tab.get_by_role("button", name="Compare picked").click()
    expect(tab.locator("article header h3")).to_have_text(["easy", "hard"])
    expect(tab.locator("main")).to_contain_text("1 hidden test case is never listed")
    tab.get_by_role("link", name="Where they differ").click()
    expect(tab.locator("article .across .value")).to_have_text(["cat on hard", "bee on hard", "ada on hard"])
    expect(tab.locator("article .across .badge")).to_have_text(["failed", "passed", "failed"])


def test_a_reveal_shows_nothing_of_another_versions_run_beside_it(api, visitor):
    api = api.with_dataset([case("secret", "test")], publish=True)
    api.call("dataset_cases_upsert", cases=[case("added")])
    api.publish()
    api.run([{"case_key": "secret", "status": "passed", "output": "said in one"}], 1, name="one")
    for name, status in (("same", "passed"), ("other", "failed")):
        api.run([{"case_key": "secret", "status": status, "output": "said in two"}], 2, name=name)
    api.revealing(1)

    def cases(query):
        return text_of(visitor.get(f"{eval_path(api)}/side-by-side?{query}")).partition(" Cases ")[2]

    assert "said in one" in cases("runs=one,same")
    for query in ("runs=one,{}", "runs={},one", "runs=one,{}&differing=1"):
        assert cases(query.format("same")).replace("same", "other") == cases(query.format("other"))
        assert "said in two" not in cases(query.format("same"))
