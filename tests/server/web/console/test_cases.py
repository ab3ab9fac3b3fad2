import json

from playwright.sync_api import expect

from ax_evals.server.web.console.links import link
from tests.support.browser import assert_accessible
from tests.support.console import dataset_path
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
    return tab.locator(f"textarea[name={name}]")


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
    save(tab)
    assert [stored(api, "k")[name] for name in ("split", "input", "metadata")] == ["train", "open", {}]


def test_a_case_near_the_size_limit_can_be_edited(api, visitor):
    api = api.with_dataset([case("k")])
    fields = {"split": "train", "active": "true", "active_as": "json", "metadata_as": "json", "input": "語" * 300_000}
    saved = visitor.post(f"{dataset_path(api)}/case?key=k", updated_at=stored(api, "k")["updated_at"], **fields)
    assert (saved.status_code, stored(api, "k")["input"]) == (303, fields["input"])
