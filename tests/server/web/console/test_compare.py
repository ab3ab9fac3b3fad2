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
    runs = [api.run([]) for _ in range(3)]
    assert "Name a base run" in compared(visitor, api, runs[0])
    assert "Nothing to compare" in compared(visitor, api, *runs[:2])
    assert "takes two runs, and 3 were picked" in compared(visitor, api, *runs)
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
