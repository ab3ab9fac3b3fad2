import re

from playwright.sync_api import expect

from ax_evals.server.web.console.values import preview, shown
from tests.support.browser import PHONE
from tests.support.console import dataset_path
from tests.support.tenants import case

MARKUP = """../'"></textarea></title><img class=planted src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}&lt;?#"""


def test_values_that_are_easily_confused_each_look_different(api, visitor, tab):
    values = [0, "0", 0.0, False, "false", "", " ", '""', None, "null", [], "[]", {}, "\0"]
    cases = [case(f"k{n:02}", input=value) for n, value in enumerate(values)]
    visitor.open(tab, dataset_path(api.with_dataset([*cases, case("z", "test")])))
    cells = tab.locator("tbody td:nth-child(3)").all_inner_texts()
    assert len(set(cells)) == len(values) + 1
    assert (cells[0], cells[5], cells[8], cells[-1]) == ("0", '""', "null", "Held out")
    assert len({str(shown(value)) for value in values}) == len(values)


def test_a_chat_is_drawn_as_turns_and_previewed_by_its_last():
    chat = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Why?"}]
    assert re.findall("<dt>(.*?)</dt>", shown(chat)) == ["system", "user"]
    assert preview(chat) == "Why?"


def test_markup_in_every_text_field_comes_out_as_text_and_every_link_works(api, visitor, new_tab):
    text, keys = MARKUP, [MARKUP, "..", "a\r\nb +%2F", "é" * 512]
    named = {"name": text, "description": text}
    api = api.at(agent_id=api.record("agent_create", values=named)["id"])
    api = api.at(eval_id=api.record("eval_create", values=named)["id"])
    api = api.at(dataset_id=api.record("dataset_create", values=named)["id"])
    content = {"input": {text: text}, "expected": [text], "metadata": {text: [text]}, "tags": [text]}
    for version, extra in ((1, []), (2, [case(text + "2", "test", **content)])):
        api.call("dataset_cases_upsert", cases=[case(key, **content) for key in keys] + extra)
        api.call("dataset_publish", values={"version": version, "notes": text})
    api.call("dataset_reveal", version=1, reason=text)
    data = dict.fromkeys(("id", "role", "content", "arguments", "result", "output", "error", text), text)
    evidence = {
        "output": text,
        "error": text,
        "tokens": {text[:64]: 1},
        "assertions": [dict.fromkeys(("grader", "message", "expected", "actual"), text)],
        "events": [
            {"type": kind, "name": text, "data": data}
            for kind in ("message", "tool_call", "tool_result", "model", text)
        ],
    }
    for version, status in ((1, "passed"), (2, "failed")):
        results = [{"case_key": key, "status": status, "scores": {text: version}, **evidence} for key in keys]
        api.run(results, version, name=f"{text}{version}", metadata={text: text})

    site = visitor.crawl()
    assert {path: page.status_code for path, page in site.items() if page.status_code >= 400} == {}
    pages = {path: page.text for path, page in site.items() if "text/html" in page.headers.get("content-type", "")}
    assert [path for path, html in pages.items() if "<img class=planted" in html or "<script>" in html] == []
    tab = new_tab(viewport=PHONE)
    for path in {path.partition("?")[0]: path for path in sorted(pages, key=len)}.values():
        visitor.open(tab, path)
        if path != "/agents/new":
            expect(tab.locator("main")).to_contain_text(text)
        assert tab.locator(".planted, body script").count() == 0
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
