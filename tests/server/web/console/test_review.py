import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.console import SignedIn, eval_path, text_of
from tests.support.people import leads_to, notice
from tests.support.processes import query
from tests.support.tenants import case

KEYS = [f"k{n:02}" for n in range(32)]
SECRET = "gradersays"


def graded(key):
    """The grader passes the even cases."""
    passed = int(key[1:]) % 2 == 0
    return {
        "case_key": key,
        "status": "passed" if passed else "failed",
        "output": f"said {key}",
        "error": None if passed else f"{SECRET} wrong",
        "scores": {SECRET: int(passed)},
        "assertions": [{"grader": SECRET, "passed": passed, "message": f"{SECRET} of {key}"}],
        "events": [
            {"type": "message", "name": "user", "data": f"asked {key}"},
            {"type": "grader", "name": SECRET, "data": SECRET},
            {"type": "model", "data": {"output": SECRET, "grader": "judge"}},
        ],
    }


@pytest.fixture
def api(api):
    return api.with_dataset([*map(case, KEYS), case("t", "test")], publish=True)


@pytest.fixture
def run(api):
    return f"{eval_path(api)}/runs/{api.run([*map(graded, KEYS), graded('k00') | {'case_key': 't'}])['id']}"


def queue(api):
    return [row["case_key"] for row in api.rows("eval_review_queue", run_id=api.rows("eval_runs")[0]["id"])]


def press(tab, key):
    """And waits for the next page's form."""
    sent = tab.locator(".label-form [name=form_id]").get_attribute("value")
    tab.keyboard.press(key)
    tab.locator(f'.label-form [name=form_id]:not([value="{sent}"])').wait_for(state="attached")
    tab.wait_for_load_state()


def test_thirty_results_by_keyboard_give_the_corrected_rate(api, run, visitor, tab):
    order = queue(api)
    visitor.open(tab, run).get_by_role("link", name="Review results").click()
    tab.wait_for_url("**/review")
    tab.keyboard.type("cWrong tone")
    tab.keyboard.press("Escape")
    tab.keyboard.type("mpuff")
    tab.keyboard.press("Escape")
    press(tab, "f")
    expect(tab.locator("#previous")).to_contain_text(f"{SECRET} of {order[0]}")
    assert tab.locator("datalist option").evaluate_all("all => all.map(each => each.value)") == ["wrong tone"]
    assert_accessible(tab)
    press(tab, "u")
    assert (tab.locator("#case").inner_text(), tab.get_by_label("Comment").input_value()) == (order[0], "puff")
    tab.keyboard.press("c")
    press(tab, "Enter")
    for _ in order[1:30]:
        press(tab, "p")
    expect(tab.locator("#progress")).to_contain_text("Result 31 of 32")

    found = api.call("eval_agreement")["agreement"]
    assert (found["sampled"], found["both_passed"] + found["person_only"]) == (30, 29)
    tab.set_viewport_size(PHONE)
    visitor.open(tab, run)
    expect(tab.locator("#corrected")).to_contain_text(f"{found['corrected']['mean']:.1%}")
    expect(tab.locator("#corrected")).to_contain_text("The grader passes 50.0%")
    expect(tab.locator("#labels dl")).to_have_text("wrong tone1")
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert_accessible(tab)


def test_a_key_pressed_after_the_session_has_ended_keeps_the_label(server, api, run, visitor, tab):
    visitor.open(tab, f"{run}/review").keyboard.type("mworth keeping")
    query(server.database_url, "update ax.credentials set revoked_at = now() where user_id = $1", api.user_id)
    tab.keyboard.press("Escape")
    tab.keyboard.press("p")
    expect(tab.get_by_role("heading")).to_have_text(["Sign in to go on"])
    assert tab.locator("[name=comment]").input_value() == "worth keeping"


def test_it_works_without_javascript_and_a_results_page_takes_labels(api, run, visitor, new_tab):
    first, second = queue(api)[:2]
    tab = visitor.open(new_tab(java_script_enabled=False), f"{run}/review")
    tab.get_by_label("Comment").fill("<b>fine</b>")
    tab.get_by_role("button", name="Pass").click()
    expect(tab.locator("#case")).to_have_text(second)
    tab.get_by_role("link", name=first).click()
    tab.get_by_role("button", name="Fail").click()
    expect(tab.locator("#labels")).to_contain_text(re.compile("failed.*passed.*since replaced.*<b>fine</b>", re.DOTALL))
    assert "It needs 19 more labels" in text_of(visitor.get(run))
    tab.get_by_role("button", name="Withdraw").click()
    expect(tab.locator("#labels")).to_contain_text("withdrawn")
    assert queue(api)[0] == first


def test_the_page_is_the_same_whatever_the_grader_said(api, run, visitor):
    key = queue(api)[0]
    bare = {"case_key": key, "status": "completed", "output": f"said {key}", "events": graded(key)["events"][:1]}
    pages = []
    for result in (bare, *(graded(key) | {"status": status} for status in ("passed", "failed", "error"))):
        run = api.run([result])
        # Nor does a link that names the result show its verdict before it has a label.
        page = visitor.get(f"{eval_path(api)}/runs/{run['id']}/review?labelled={key}").text
        pages.append(re.sub(r'name="form_id" value=".*?"', "", page.replace(run["id"], "").replace(run["name"], "")))
    assert (len(set(pages)), f"asked {key}" in pages[0], SECRET in pages[0]) == (1, True, False)


def test_reviewers_share_the_last_results_and_a_viewer_only_reads(server, org, api, run, visitor):
    *done, last = queue(api)
    labels = [{"case_key": key, "passed": True} for key in done]
    api.call("eval_labels_record", run_id=run.rpartition("/")[2], labels=labels)
    colleague, viewer = (SignedIn(server, org.user(role).user_id) for role in ("member", "viewer"))
    assert f"said {last}" in visitor.get(f"{run}/review").text
    assert "Other reviewers are looking at the last 1 result" in text_of(colleague.get(f"{run}/review"))
    assert "You are a viewer" in text_of(viewer.get(f"{run}/review"))
    assert ('value="pass"' in (page := viewer.get(f"{run}/result?key={done[0]}").text), "Labels" in page) == (
        False,
        True,
    )

    refused = visitor.post(f"{run}/review", result=last, verdict="pass", comment="x" * 2001)
    assert ("comment" in notice(refused), "x" * 2001 in refused.text) == (True, True)
    ending = text_of(visitor.get(leads_to(visitor.post(f"{run}/review", result=last, verdict="pass"))))
    assert all(words in ending for words in ("Every result that you can review has a label", "1 hidden test", "Undo"))


def test_on_a_phone_a_long_output_shows_whole_with_the_verdicts_in_reach(api, visitor, new_tab):
    run = api.run([{"case_key": "k00", "status": "passed", "output": "A step.\n" * 200 + "So it is 42."}])
    tab = visitor.open(new_tab(viewport=PHONE), f"{eval_path(api)}/runs/{run['id']}/review")
    assert tab.locator(".pane .value").last.evaluate("value => value.scrollHeight <= value.clientHeight")
    for verdict in ("Pass", "Fail"):
        expect(tab.get_by_role("button", name=verdict)).to_be_in_viewport(ratio=1)
    assert_accessible(tab)


def test_the_second_half_of_a_double_click_does_not_label_the_next_result(api, run, visitor, tab):
    order = queue(api)
    visitor.open(tab, f"{run}/review").get_by_role("button", name="Pass").click()
    tab.wait_for_url("**/review?labelled=*")
    tab.get_by_role("button", name="Pass").hover()
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)
    tab.get_by_role("button", name="Fail").click()
    expect(tab.locator("#case")).to_have_text(order[2])
    expect(tab.locator("#previous dd").first).to_have_text("failed")


def test_without_labels_nothing_says_that_the_grader_agrees(run, visitor):
    assert "disagrees with no label" not in visitor.get(f"{run}/agreement").text
