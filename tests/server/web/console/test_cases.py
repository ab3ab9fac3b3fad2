import json

from playwright.sync_api import expect

from ax_evals.server.web.console.case_form import form_of
from ax_evals.server.web.console.links import link
from tests.support.browser import PHONE, assert_accessible
from tests.support.console import SignedIn, dataset_path
from tests.support.firefox import firefox
from tests.support.tenants import case

AWKWARD = [
    "two\nlines",
    "windows\r\nlines",
    "\nstarts and ends with a line break\n",
    "lone\rreturn and \0 nul",
    "  padded \u2028 \x85 \ufeff 😀 </textarea> &amp;",
    "",
    "18",
    "null",
    '{"looks": "like JSON"}',
    2**70 + 1,
    1.0,
    False,
    None,
    {"z": [1e-7, -0.0, 9007199254740993], "a": "x\r\ny"},
]


def open_case(visitor, tab, api, key):
    return visitor.open(tab, link(f"{dataset_path(api)}/case", key=key))


def stored(api, key):
    (found,) = api.rows("dataset_cases", case_key=key, include_inactive=True)
    return found


def box(tab, name):
    return tab.locator(f"textarea[name^={name}]")


def change(api, key, **values):
    found = stored(api, key)
    api.call("dataset_case_update", id=found["id"], expected_updated_at=found["updated_at"], values=values)


def save(tab):
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("status")).to_contain_text("Saved")


def test_add_find_edit_review_and_publish(api, visitor, tab):
    api = api.with_dataset([case("old")], publish=True)
    visitor.open(tab, dataset_path(api))
    tab.get_by_role("link", name="Add a case").click()
    tab.locator("[name=case_key]").fill("old")
    box(tab, "input").fill("question old")
    box(tab, "tags").fill("one\n two \n")
    tab.get_by_role("button", name="Add to the draft").click()
    expect(tab.get_by_role("alert")).to_contain_text("already has a case with that key")
    tab.locator("[name=case_key]").fill("new/../?#%")
    tab.get_by_role("button", name="Add to the draft").click()
    expect(tab.get_by_role("status")).to_contain_text("Saved")
    added = stored(api, "new/../?#%")
    assert [added[name] for name in ("input", "expected", "tags")] == ["question old", None, ["one", "two"]]

    tab.get_by_role("link", name="Draft", exact=True).click()
    tab.get_by_role("searchbox").fill("ANSWER")
    tab.keyboard.press("Enter")
    expect(tab.locator(".key a")).to_have_text(["old"])
    tab.get_by_role("link", name="old").click()
    box(tab, "expected").fill("a better\nanswer")
    save(tab)
    assert stored(api, "old")["expected"] == "a better\nanswer"

    tab.get_by_role("link", name="Publish").click()
    expect(tab.get_by_text("1 added, 1 changed, 0 removed")).to_be_visible()
    expect(tab.locator("article", has_text="Expected before")).to_contain_text("answer old")
    expect(tab.get_by_role("region", name="Findings")).to_contain_text("Conflicting expected values")
    assert_accessible(tab)
    tab.get_by_label("Notes").fill("Better answers")
    tab.get_by_role("button", name="Publish version 2").click()
    expect(tab.get_by_role("status")).to_contain_text("Version 2 is published")
    expect(tab.get_by_text(api.record("dataset_version_find")["content_hash"])).to_be_visible()


def test_a_browser_sends_back_every_value_exactly(api, visitor, tab):
    tags = [" padded ", "two\nlines"]
    cases = [case(f"k{n}", input=value, expected=value, metadata={"v": value}) for n, value in enumerate(AWKWARD)]
    api = api.with_dataset([each | {"tags": tags} for each in cases])
    for each in cases:
        open_case(visitor, tab, api, each["case_key"])
        # As if every field had been typed again, so that all of them are sent.
        tab.evaluate("document.querySelectorAll('[name$=_was]').forEach(field => field.value = '')")
        tab.get_by_label("In the next version").select_option("false")
        save(tab)
        after = stored(api, each["case_key"])
        assert json.dumps({name: after[name] for name in each}) == json.dumps(each)
        assert (after["tags"], after["active"]) == (tags, False)


def test_a_conflict_keeps_what_was_typed_and_the_other_persons_change(api, visitor, tab):
    api = api.with_dataset([case("k")])
    open_case(visitor, tab, api, "k")
    box(tab, "input").fill("mine")
    theirs = {"input": "their input", "expected": "their answer"}
    api.call("dataset_cases_upsert", cases=[case("k", **theirs)], overwrite=True)
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("Someone else changed this case")
    expect(box(tab, "input")).to_have_value("mine")
    expect(tab.locator("article")).to_contain_text("their input")
    assert stored(api, "k")["input"] == "their input"
    save(tab)
    assert [stored(api, "k")[name] for name in theirs] == ["mine", "their answer"]


def test_bad_json_is_named_and_kept(api, visitor, tab):
    api = api.with_dataset([case("k", expected=4)])
    open_case(visitor, tab, api, "k")
    box(tab, "expected").fill("four")
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("Expected is not valid JSON")
    tab.get_by_role("radiogroup", name="Expected").get_by_label("Text").check()
    save(tab)
    assert stored(api, "k")["expected"] == "four"


def test_a_held_out_case_takes_new_tags_and_is_otherwise_replaced_whole(api, visitor, tab):
    api = api.with_dataset([case("k", "test", metadata={"kept": 1})], publish=True)
    open_case(visitor, tab, api, "k")
    box(tab, "tags").fill("hard")
    save(tab)
    tab.get_by_text("Replace its content").click()
    tab.get_by_label("Split").select_option("train")
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("Give its new input")
    assert [stored(api, "k")[name] for name in ("split", "tags")] == ["test", ["hard"]]
    box(tab, "input").fill("open")
    tab.get_by_label("Discard the hidden input").check()
    save(tab)
    assert [stored(api, "k")[name] for name in ("split", "input", "metadata")] == ["train", "open", {}]


def test_a_case_near_the_size_limit_can_be_edited(api, visitor):
    api = api.with_dataset([case("k")])
    fields = {"split": "train", "active": "true", "active_as": "json", "metadata_as": "json", "input": "語" * 300_000}
    saved = visitor.post(f"{dataset_path(api)}/case?key=k", revision=form_of(stored(api, "k")).revision, **fields)
    assert (saved.status_code, stored(api, "k")["input"]) == (303, fields["input"])


def test_going_back_and_saving_keeps_another_persons_answer(api, visitor, tab):
    api = api.with_dataset([case("k")])
    open_case(visitor, tab, api, "k")
    box(tab, "expected").fill("mine")
    save(tab)
    change(api, "k", expected="theirs")
    tab.go_back()
    box(tab, "tags").fill("added")
    save(tab)
    assert [stored(api, "k")[name] for name in ("expected", "tags")] == ["theirs", ["added"]]


def test_going_back_and_saving_in_firefox(api, visitor, tmp_path):
    api = api.with_dataset([case("k")])
    with firefox(tmp_path) as browser:
        browser.send("Navigate", url=f"{visitor.url}/login")
        browser.send("AddCookie", cookie={"name": "ax_console", "value": visitor.cookie, "path": "/console"})
        browser.send("Navigate", url=f"{visitor.url}{dataset_path(api)}/case?key=k")
        browser.fill("textarea[name^=expected]", "mine")
        browser.click("main button.primary")
        browser.find(".notice.good")
        change(api, "k", expected="theirs")
        browser.send("Back")
        browser.fill("textarea[name^=tags]", "added")
        browser.click("main button.primary")
        browser.find(".notice")
    assert [stored(api, "k")[name] for name in ("expected", "tags")] == ["theirs", ["added"]]


def test_going_back_to_an_unchanged_case_keeps_what_was_typed(api, visitor, tab):
    open_case(visitor, tab, api.with_dataset([case("k")]), "k")
    box(tab, "expected").fill("not saved yet")
    tab.get_by_role("link", name="Versions").click()
    tab.go_back()
    expect(box(tab, "expected")).to_have_value("not saved yet")


def test_going_back_after_a_move_to_test_blanks_nothing(api, visitor, tab):
    api = api.with_dataset([case("k", metadata={"kept": 1})])
    open_case(visitor, tab, api, "k")
    box(tab, "input").fill("edited")
    tab.get_by_label("Split").select_option("test")
    save(tab)
    tab.go_back()
    box(tab, "tags").fill("added")
    save(tab)
    api.call("dataset_reveal", version=api.publish()["version"])
    found = [stored(api, "k")[name] for name in ("split", "input", "expected", "metadata", "tags")]
    assert found == ["test", "edited", "answer k", {"kept": 1}, ["added"]]


def test_saving_again_over_a_case_that_became_hidden_is_refused(api, visitor, tab):
    api = api.with_dataset([case("k")])
    open_case(visitor, tab, api, "k")
    change(api, "k", expected="fixed", split="test")
    before = stored(api, "k")
    box(tab, "input").fill("mine")
    for words in ("Someone else changed this case", "would discard the hidden input"):
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_role("alert")).to_contain_text(words)
        expect(box(tab, "input")).to_have_value("mine")
    assert stored(api, "k") == before


def test_changes_to_different_fields_and_tags_merge(api, visitor, tab):
    api = api.with_dataset([case("k", tags=["kept", "i remove", "they remove"])])
    open_case(visitor, tab, api, "k")
    change(api, "k", expected="theirs", tags=["kept", "i remove", "their tag"])
    box(tab, "input").fill("mine")
    box(tab, "tags").fill("kept\nthey remove\nmy tag")
    save(tab)
    found = [stored(api, "k")[name] for name in ("input", "expected", "tags")]
    assert found == ["mine", "theirs", ["kept", "their tag", "my tag"]]


def test_a_hidden_case_offers_only_a_reveal_that_would_show_it(api, visitor, tab):
    api = api.with_dataset([case("old", "test"), case("edited", "test"), case("moved")], publish=True)
    change(api, "old", active=False)
    api.publish()
    change(api, "moved", split="test")
    api.call("dataset_cases_upsert", cases=[case("new", "test"), case("edited", "test", input="?")], overwrite=True)
    for key, offers in {"old": ["Reveal version 1…"], "new": [], "edited": [], "moved": []}.items():
        expect(open_case(visitor, tab, api, key).get_by_role("link", name="Reveal version")).to_have_text(offers)


def test_spaces_around_a_key_or_a_search_are_dropped_and_no_answer_reopens_as_text(api, visitor, tab):
    api = api.with_dataset()
    visitor.open(tab, f"{dataset_path(api)}/new")
    tab.locator("[name=case_key]").fill(" k ")
    box(tab, "input").fill("question")
    tab.get_by_role("button", name="Add to the draft").click()
    expect(tab.get_by_role("status")).to_contain_text("Saved")
    expect(box(tab, "expected")).to_have_value("")
    box(tab, "expected").fill("Paris")
    save(tab)
    assert stored(api, "k")["expected"] == "Paris"
    visitor.open(tab, f"{dataset_path(api)}?q=+paris+")
    expect(tab.locator(".key a")).to_have_text(["k"])


def test_a_viewer_sees_no_form_and_no_table_is_wider_than_a_phone(server, org, api, new_tab):
    api = api.with_dataset([case("k"), case("t", "test", input="question k")], publish=True)
    api.call("dataset_reveal", version=1, reason="The label looks wrong")
    viewer, tab = SignedIn(server, org.user("viewer").user_id), new_tab(viewport=PHONE)
    for page in ("", "/new", "/case?key=k", "/publish", "/versions", "/versions/1/reveal", "/reveals"):
        viewer.open(tab, dataset_path(api) + page)
        assert tab.locator("main form[method=post]").count() == 0, page
        assert tab.evaluate("[...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth)"), page
