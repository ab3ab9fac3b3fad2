from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.console import dataset_path, eval_path
from tests.support.people import confirm, leads_to
from tests.support.tenants import BLIND_SCOPES, case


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
    confirm(tab)
    expect(tab.locator(".value")).to_have_text(["question k", "answer k", "the output"])
    visitor.open(tab, f"{dataset_path(api)}/reveals")
    expect(tab.locator("tbody")).to_contain_text(api.record("whoami")["user"]["email"])
    expect(tab.locator("tbody")).to_contain_text("The label looks wrong")


def test_a_reveal_leads_back_only_within_the_eval(api, visitor):
    api = api.with_dataset([case("k", "test")], publish=True)
    version = f"{dataset_path(api)}/versions/1"
    answer = visitor.post(f"{version}/reveal?next=//elsewhere.example", reason="An audit")
    assert leads_to(answer) == f"{version}?split=test"


def test_a_draft_that_changed_after_the_page_was_opened_is_reviewed_again(api, visitor, tab):
    api = api.with_dataset([case("k")], publish=True)
    visitor.open(tab, f"{dataset_path(api)}/publish")
    api.call("dataset_case_create", values=case("leak", "test", input="question k"))
    tab.get_by_label("Notes").fill("My notes")
    tab.get_by_role("button", name="Publish version 2").click()
    expect(tab.get_by_role("alert")).to_contain_text("Review it again")
    expect(tab.get_by_role("region", name="Findings")).to_contain_text("leak")
    assert len(api.rows("dataset_versions")) == 1
    tab.get_by_role("button", name="Publish version 2").click()
    expect(tab.get_by_role("status")).to_contain_text("Version 2 is published")
    assert api.record("dataset_version_find")["notes"] == "My notes"


def test_a_review_of_several_pages_dates_from_its_first(api, visitor, tab):
    api = api.with_dataset([case("k")], publish=True)
    api.call("dataset_cases_upsert", cases=[case(f"n{n:02}") for n in range(21)])
    visitor.open(tab, f"{dataset_path(api)}/publish")
    api.call("dataset_case_create", values=case("a"))
    tab.get_by_role("link", name="Next page").click()
    tab.get_by_role("button", name="Publish version 2").click()
    expect(tab.get_by_role("alert")).to_contain_text("Review it again")


def test_a_diff_marks_late_and_invisible_changes_and_a_version_shows_its_own_case(api, visitor, tab):
    long = " ".join(f"word{n}" for n in range(1000))
    api = api.with_dataset([case("k", input=f"red {long} cat", expected="Paris")], publish=True)
    api.call("dataset_cases_upsert", cases=[case("k", input=f"blue {long} dog", expected="Paris ")], overwrite=True)
    visitor.open(tab, f"{dataset_path(api)}/publish")
    expect(tab.locator("del")).to_have_text(["red", "cat"])
    expect(tab.locator("ins")).to_have_text(["blue", "dog", "␣"])
    assert_accessible(tab)
    visitor.open(tab, f"{dataset_path(api)}/versions/1")
    tab.get_by_role("link", name="k", exact=True).click()
    expect(tab.locator(".value")).to_have_text([f"red {long} cat", "Paris"])
    tab.get_by_role("link", name="Open in the draft").click()
    expect(tab.locator(".value").last).to_have_text('"Paris "')


def test_changes_are_counted_from_the_last_version_with_a_snapshot(api, visitor):
    api = api.with_dataset([case("a")], publish=True)
    api.call("dataset_version_register", values={"version": 2})
    api.call("dataset_cases_upsert", cases=[case("b")])
    page = visitor.get(f"{dataset_path(api)}/publish").text
    assert all(words in page for words in ("Publish version 3", "Changes since version 1", "1 added, 0 changed"))


def test_a_form_that_names_no_revision_publishes_nothing(api, visitor):
    api = api.with_dataset([case("a")])
    assert visitor.post(f"{dataset_path(api)}/publish", version=1).status_code == 409
    assert api.rows("dataset_versions") == []


def test_a_blind_edit_is_pointed_out_and_undone_without_a_reveal(org, api, visitor, tab):
    api = api.with_dataset([case("k"), case("t", "test")], publish=True)
    blind, name = org.user(scopes=BLIND_SCOPES).at(**api.ids), api.record("dataset_get")["name"]
    blind.call("dataset_cases_upsert", cases=[case("t", "test", input="easy")], overwrite=True)
    visitor.open(tab, f"{dataset_path(api)}/publish")
    expect(tab.get_by_role("status")).to_contain_text("cannot see test cases")
    tab.get_by_role("link", name="Restore the draft to version 1").click()
    assert_accessible(tab)
    tab.get_by_label("Only test cases").check()
    blind.call("dataset_case_create", values=case("new"))
    for typed, refusal in ((name, "changed after you opened"), ("another", "not its name")):
        tab.get_by_label("Type its name").fill(typed)
        tab.get_by_role("button", name="Restore the draft").click()
        expect(tab.get_by_role("alert")).to_contain_text(refusal)
        expect(tab.locator(".case h3 a")).to_have_text(["new", "t"])
    tab.get_by_label("Type its name").fill(name)
    tab.get_by_role("button", name="Restore the draft").click()
    expect(tab.get_by_role("status")).to_contain_text("has been restored")
    expect(tab.locator(".case h3 a")).to_have_text(["new"])
    assert api.rows("dataset_reveals") == []


def test_a_hidden_case_is_not_shown_as_only_retagged(api, visitor):
    api = api.with_dataset([case("t", "test")], publish=True)
    for change, words in (({}, "Its held-out content changed."), ({"tags": ["new"]}, "may have changed too")):
        api.call("dataset_cases_upsert", cases=[case("t", "test", input="easy", **change)], overwrite=True)
        assert words in visitor.get(f"{dataset_path(api)}/publish").text
