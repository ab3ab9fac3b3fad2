import re

from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.console import eval_path, text_of
from tests.support.tenants import case
from tests.support.world import EVERY_SCOPE


def run_path(api, run):
    return f"{eval_path(api)}/runs/{run['id']}"


def with_test_cases(api):
    cases = [case(f"{split}{n}", split) for split in ("train", "test") for n in range(3)]
    results = [{"case_key": c["case_key"], "status": "passed" if c["case_key"][-1] == "0" else "failed"} for c in cases]
    return api.with_dataset(cases, publish=True), results


def test_the_failing_grader_is_shown_among_many_also_on_a_phone(api, visitor, new_tab):
    api = api.with_dataset([case("k")], publish=True)
    for others in ("ab", "abcdef"):
        run = api.run([{"case_key": "k", "status": "failed", "scores": dict.fromkeys(others, 1) | {"zeal": 0.9996}}])
        tab = visitor.open(new_tab(viewport=PHONE), run_path(api, run))
        cell = tab.locator("#results td", has_text="0.9996")
        expect(cell).to_be_visible()
        assert "zeal" in (cell.get_attribute("data-label") or cell.inner_text())


def test_an_empty_output_does_not_hide_the_error(api, visitor):
    api = api.with_dataset([case("k")], publish=True)
    base = api.run([{"case_key": "k", "status": "passed"}])
    for output in ("", [], "half an answer"):
        run = api.run([{"case_key": "k", "status": "error", "output": output, "error": "rate limited"}])
        for path in (run_path(api, run), f"{eval_path(api)}/compare?base={base['id']}&run={run['id']}"):
            text = text_of(visitor.get(path))
            assert "rate limited" in text
            assert ("half an answer" in text) == bool(output)


def test_one_failure_in_300_is_not_none(api, visitor):
    api = api.with_dataset([case(str(n)) for n in range(300)], publish=True)
    run = api.run([{"case_key": str(n), "status": "passed" if n else "failed"} for n in range(300)])
    assert "1 of 300 0.3%" in text_of(visitor.get(f"{run_path(api, run)}/failures"))


def test_a_failures_example_opens_a_trial_in_which_that_grader_failed(api, visitor, tab):
    api = api.with_dataset([case("k")], publish=True)
    trials = enumerate([{"tone": 0, "facts": 1}, {"tone": 1, "facts": 0}], 1)
    run = api.run([{"case_key": "k", "trial": n, "status": "failed", "scores": scores} for n, scores in trials])
    for grader, trial in (("facts", "Trial 2"), ("tone", "Trial 1")):
        visitor.open(tab, f"{run_path(api, run)}/failures")
        tab.get_by_role("row").filter(has_text=grader).get_by_role("link", name="k", exact=True).click()
        expect(tab.locator(".tabs [aria-current]")).to_contain_text(trial)


def test_counts_beside_filters_are_those_of_the_rows_listed(api, visitor):
    api, results = with_test_cases(api)
    path = run_path(api, api.run(results))
    for failed, note in ((2, True), (4, False)):
        page = visitor.get(f"{path}?status=failed")
        assert f"passed {failed // 2} failed {failed}" in text_of(page)
        assert page.text.count('<td class="key">') == failed
        assert ("3 hidden test cases are left out by this filter" in text_of(page)) == note
        api.revealing()


def test_a_hidden_result_shows_no_outcome(api, visitor):
    api, results = with_test_cases(api)
    path = run_path(api, api.run(results))
    listed = text_of(visitor.get(f"{path}?split=test")).partition("Results All splits")[2]
    assert listed.count("Held out") == 3
    assert not re.search("passed|failed", listed)
    assert "3 hidden test cases are left out" in text_of(visitor.get(f"{path}/failures"))


def test_a_running_run_says_when_its_test_totals_come(api, visitor):
    api, results = with_test_cases(api)
    for recorded in (results, results[3:]):
        text = text_of(visitor.get(run_path(api, api.run(recorded, finish=None))))
        assert "totals of its test split come when it finishes" in text
        assert "leave out 3 hidden test cases" in text


def test_a_run_shows_who_recorded_it_and_whether_it_is_trusted(api, org, visitor):
    api, results = with_test_cases(api)
    blind = org.user(scopes=("evals:read", "runs:write"), email=f"agent-{org.name}@example.com").at(**api.ids)
    assert f"by agent-{org.name}@example.com not trusted" in text_of(visitor.get(run_path(api, blind.run(results[:3]))))
    assert "@example.com trusted" in text_of(visitor.get(run_path(api, api.run(results))))


def test_a_failure_group_opens_to_its_cases_and_errors_are_a_group(api, visitor, tab):
    api = api.with_dataset([case(key, tags=["billing"] if key in "ac" else []) for key in "abcd"], publish=True)
    outcomes = {
        "a": {"status": "failed", "scores": {"tone": 0, "facts": 1}},
        "b": {"status": "failed", "scores": {"tone": 0, "facts": 0}},
        "c": {"status": "passed", "scores": {"tone": 1, "facts": 1}},
        "d": {"status": "error", "error": "timed out"},
    }
    path = run_path(api, api.run([{"case_key": key, **outcome} for key, outcome in outcomes.items()]))
    for group, keys in {"tone": "ab", "facts": "b", "billing": "a", "Errors": "d"}.items():
        visitor.open(tab, path)
        tab.get_by_role("region", name="Failure groups").get_by_role("link", name=group, exact=True).click()
        expect(tab.locator("#results .key a")).to_have_text(list(keys))

    visitor.open(tab, path)
    expect(tab.get_by_role("region", name="Weakest tags")).to_contain_text(re.compile(r"billing\s+50.0%"))
    tab.get_by_label("Filter by tag").fill("billing")
    tab.keyboard.press("Enter")
    expect(tab.locator("#results .key a")).to_have_text(["a", "c"])
    expect(tab.locator("#results")).to_contain_text("1 of 2 cases failed")
    tab.get_by_role("link", name="Clear").click()
    expect(tab.locator("#results .key a")).to_have_count(4)


def test_an_erased_result_says_so_on_every_page(api, org, visitor):
    api = api.with_dataset([case("k")], publish=True)
    for status in ("passed", "failed"):
        run = api.run([{"case_key": "k", "status": status, "output": "private"}], name=status)
    org.user("admin", EVERY_SCOPE).at(**api.ids).call("dataset_cases_erase", case_keys=["k"], reason="Asked to")
    pairs = [
        f"{eval_path(api)}/{page}" for page in ("compare?base=passed&run=failed", "side-by-side?runs=passed,failed")
    ]
    for path in (run_path(api, run), f"{run_path(api, run)}/result?key=k", *pairs):
        text = text_of(visitor.get(path))
        assert [word for word in ("Erased", "private", "null") if word in text] == ["Erased"], path
