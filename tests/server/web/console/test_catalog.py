from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.console import dataset_path, eval_path
from tests.support.people import notice
from tests.support.tenants import case


def save(tab):
    with tab.expect_navigation():
        tab.get_by_role("button", name="Save").click()


def change_eval(api, **values):
    api.call("eval_update", expected_updated_at=api.record("eval_get")["updated_at"], values=values)


def test_an_agent_is_renamed_and_a_taken_name_is_refused_and_kept(api, visitor, tab):
    api.call("agent_create", values={"name": "taken"})
    api = api.with_dataset()
    visitor.open(tab, f"/agents/{api.ids['agent_id']}/settings")
    tab.get_by_label("Name").fill("taken ")
    tab.get_by_label("Description").fill("Answers\ntickets")
    save(tab)
    expect(tab.get_by_role("alert")).to_have_text("Another agent here already has that name.")
    tab.get_by_label("Name").fill(" 支援 ")
    save(tab)
    assert [api.record("agent_get")[name] for name in ("name", "description")] == ["支援", "Answers\ntickets"]


def test_graders_are_declared_changed_and_removed(api, visitor, tab):
    api = api.with_dataset()
    change_eval(api, graders=[{"name": "old"}, {"name": "cost", "description": "In\ndollars"}])
    visitor.open(tab, f"{eval_path(api)}/settings")
    assert_accessible(tab)
    names = tab.get_by_role("textbox", name="Grader", exact=True)
    names.nth(0).fill("")
    tab.get_by_label("Direction").nth(1).select_option("lower")
    names.nth(2).fill("cost")
    save(tab)
    expect(tab.get_by_role("alert")).to_have_text("Graders: names a grader twice.")
    names.nth(2).fill("exact")
    save(tab)
    assert api.record("eval_get")["graders"] == [
        {"name": "cost", "description": "In\ndollars", "higher_is_better": False},
        {"name": "exact", "description": None, "higher_is_better": True},
    ]


def test_settings_merge_with_another_persons_even_after_going_back(api, visitor, tab):
    api = api.with_dataset()
    visitor.open(tab, f"{eval_path(api)}/settings")
    tab.get_by_label("Description").fill("mine")
    change_eval(api, graders=[{"name": "theirs"}])
    save(tab)
    change_eval(api, description="theirs")
    tab.go_back()
    tab.get_by_label("Name").fill("renamed")
    save(tab)
    found = api.record("eval_get")
    assert (found["name"], found["description"], len(found["graders"])) == ("renamed", "theirs", 1)

    change_eval(api, name="their name")
    tab.get_by_label("Name").fill("my name")
    save(tab)
    expect(tab.get_by_role("alert")).to_contain_text("Save again to replace their name")
    assert api.record("eval_get")["name"] == "their name"


def test_a_datasets_limit_and_archiving_are_set_and_undone(api, visitor, tab):
    api = api.with_dataset()
    visitor.open(tab, f"{dataset_path(api)}/settings")
    for text, limit, archived in (("0", 0, True), ("20", 20, True), ("", None, False)):
        tab.get_by_label("Limit on test runs").fill(text)
        tab.get_by_label("Archived").set_checked(archived)
        save(tab)
        assert [api.record("dataset_get")[name] for name in ("max_test_runs", "archived")] == [limit, archived]


def test_a_blank_name_is_refused_in_plain_words(visitor):
    assert notice(visitor.post("/agents/new", name=" ")) == "Name: must not be blank."


def test_a_visible_result_is_added_as_a_case(api, visitor, tab):
    api = api.with_dataset([case("k", "validation", tags=["hard"]), case("t", "test")], publish=True)
    run = api.run([{"case_key": key, "status": "failed", "output": f"output {key}"} for key in "kt"])
    result = f"{eval_path(api)}/runs/{run['id']}/result"
    visitor.open(tab, f"{result}?key=k").get_by_role("link", name="Add as a case").click()
    expect(tab.locator(".value")).to_have_text("output k")
    tab.locator("textarea[name=input]").fill("a variation")
    tab.get_by_role("button", name="Add to the draft").click()
    expect(tab.get_by_role("status")).to_contain_text("Saved")
    (added,) = api.rows("dataset_cases", case_key="k-2")
    found = [added[name] for name in ("split", "input", "expected", "tags")]
    assert found == ["validation", "a variation", "answer k", ["hard"]]

    assert "Add as a case" not in visitor.get(f"{result}?key=t").text
    assert "held out" in notice(visitor.get(f"{dataset_path(api)}/new?from_run={run['id']}&key=t"))
    api.call("dataset_reveal", version=1)
    visitor.open(tab, f"{result}?key=t").get_by_role("link", name="Add as a case").click()
    expect(tab.get_by_label("Split")).to_have_value("test")
