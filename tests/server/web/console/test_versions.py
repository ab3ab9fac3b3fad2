from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.console import dataset_path, eval_path
from tests.support.tenants import case


def test_a_reveal_asks_for_a_reason_and_leads_back_to_the_result(api, visitor, tab):
    api = api.with_dataset([case("k", "test")], publish=True)
    run = api.run([{"case_key": "k", "status": "failed", "output": "the output"}])
    visitor.open(tab, f"{eval_path(api)}/runs/{run['id']}/result?key=k")
    assert_accessible(tab)
    tab.get_by_role("link", name="Reveal version 1").click()
    tab.get_by_label("Reason").fill("  ")
    tab.get_by_role("button", name="Reveal permanently").click()
    expect(tab.get_by_role("alert")).to_contain_text("Give a reason")
    assert api.rows("dataset_reveals") == []

    tab.get_by_label("Reason").fill("The label looks wrong")
    tab.get_by_role("button", name="Reveal permanently").click()
    expect(tab.locator(".value")).to_have_text(["question k", "answer k", "the output"])
    visitor.open(tab, f"{dataset_path(api)}/reveals")
    expect(tab.locator("tbody")).to_contain_text(api.record("whoami")["user"]["email"])
    expect(tab.locator("tbody")).to_contain_text("The label looks wrong")


def test_a_reveal_leads_back_only_within_the_eval(api, visitor):
    api = api.with_dataset([case("k", "test")], publish=True)
    version = f"{dataset_path(api)}/versions/1"
    answer = visitor.post(f"{version}/reveal?next=//elsewhere.example", reason="An audit")
    assert answer.headers["location"] == f"{version}?split=test"


def test_a_form_sent_twice_publishes_once_and_keeps_its_notes(api, visitor):
    api = api.with_dataset([case("k")])
    first, second = (visitor.post(f"{dataset_path(api)}/publish", version=1, notes="My notes") for _ in range(2))
    assert (first.status_code, second.status_code, len(api.rows("dataset_versions"))) == (303, 409, 1)
    assert "My notes</textarea>" in second.text


def test_changes_are_counted_from_the_last_version_with_a_snapshot(api, visitor):
    api = api.with_dataset([case("a")], publish=True)
    api.call("dataset_version_register", values={"version": 2})
    api.call("dataset_cases_upsert", cases=[case("b")])
    page = visitor.get(f"{dataset_path(api)}/publish").text
    assert all(words in page for words in ("Publish version 3", "Changes since version 1", "1 added, 0 changed"))
