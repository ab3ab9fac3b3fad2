"""The paths that people take, in real Chromium, through the demo."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from ax_evals.server.web.console.eval_routes import routes
from tests.support.browser import DESKTOP, PHONE, assert_accessible
from tests.support.console import SignedIn, dataset_path, eval_path
from tests.support.processes import Server
from tests.support.tenants import Api


@pytest.fixture(scope="module")
def demo():
    with Server(args=["--demo"]) as server:
        api = Api(server.url, re.search(r"Token +(\S+)", server.log())[1])
        api = api.at(agent_id="support-bot", eval_id="resolution", dataset_id="tickets")
        yield api, SignedIn(server, api.record("whoami")["user"]["id"])


def follow(tab, name):
    tab.get_by_role("link", name=name, exact=True).first.click()


def test_from_the_home_page_to_the_cause_of_a_regression(demo, tab):
    api, visitor = demo
    latest, earlier = api.rows("eval_runs")[:2]
    visitor.open(tab)
    expect(tab.locator(".eval .figure")).to_have_text(f"{latest['summary']['all']['pass_rate']['mean']:.1%}")
    follow(tab, "resolution")
    expect(tab.locator(".trend .change")).to_have_count(1)
    for split in ("train", "validation", "test"):
        expect(tab.locator(f".trend .{split} polygon")).to_have_count(2)

    for run in (latest, earlier):
        tab.get_by_label(f"Pick {run['name']}").check()
    tab.get_by_role("button", name="Compare picked").click()
    found = api.call("eval_compare", base_run_id=earlier["id"], run_id=latest["id"])
    expect(tab.get_by_role("heading", name="Regressed")).to_be_visible()
    expect(tab.locator(".verdict")).to_contain_text(f"−{-100 * found['comparison']['delta']:.1f} points")

    key = next(row["case_key"] for row in found["rows"] if row["split"] == "train")
    card = tab.locator("article", has_text=key)
    for run in (latest, earlier):
        expect(card).to_contain_text(api.record("eval_result_get", run_id=run["id"], case_key=key)["output"])
    expect(tab.locator("article:has(.split.test)")).to_have_count(0)
    follow(tab, f"fixed {found['comparison']['fixed']}")
    expect(tab.locator("article")).to_have_count(sum(row["change"] == "fixed" for row in found["rows"]))
    tab.go_back()
    follow(tab, key)
    expect(tab.get_by_role("region", name="Assertions")).to_contain_text("failed")
    expect(tab.locator(".conversation li").first).to_contain_text("user")


def test_filters_are_in_the_address(demo, tab):
    api, visitor = demo
    run = api.rows("eval_runs")[0]
    visitor.open(tab, f"{eval_path(api)}/runs/{run['id']}")
    tab.get_by_role("link", name="Next page").click()
    expect(tab).to_have_url(re.compile("page="))
    follow(tab, "validation")
    tab.get_by_role("navigation", name="Status").get_by_role("link", name="failed").click()
    expect(tab).to_have_url(re.compile(r"\?split=validation&status=failed#results"))
    failed = api.rows("eval_results", split="validation", status="failed")
    expect(tab.locator("#results .key a")).to_have_text([result["case_key"] for result in failed])


def test_the_keyboard_alone_opens_a_comparison(demo, tab):
    api, visitor = demo
    visitor.open(tab, eval_path(api))
    tab.keyboard.press("Tab")
    expect(tab.get_by_role("link", name="Skip to content")).to_be_focused()
    tab.keyboard.press("Enter")
    for _ in range(40):
        if tab.evaluate("document.activeElement.name") == "pick":
            break
        tab.keyboard.press("Tab")
    tab.keyboard.press("Space")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", name="Regressed")).to_be_visible()


def test_downloads_hold_the_version_with_its_test_rows_redacted(demo, tab):
    api, visitor = demo
    visitor.open(tab, f"{dataset_path(api)}/versions")
    files = {}
    for kind in ("JSONL", "CSV"):
        with tab.expect_download() as download:
            follow(tab, f"Download version 1 as {kind}")
        assert download.value.suggested_filename == f"tickets-v1.{kind.lower()}"
        files[kind] = download.value.path().read_text("utf-8-sig").splitlines()
    cases = api.call("dataset_cases_export", version=1)
    assert list(map(json.loads, files["JSONL"])) == cases
    assert [json.loads(row["input"] or "null") for row in csv.DictReader(files["CSV"])] == [
        c.get("input") for c in cases
    ]


@pytest.mark.parametrize(("viewport", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")], ids=["desktop", "phone"])
@pytest.mark.parametrize("route", routes, ids=lambda route: route.path)
def test_every_page_is_accessible_and_fits_the_window(demo, new_tab, route, viewport, scheme):
    api, visitor = demo
    run, base = (run["id"] for run in api.rows("eval_runs")[:2])
    key = api.rows("eval_results", split="train", status="passed", run_id=base)[0]["case_key"]
    path = route.path.format(**api.ids, run_id=base, version=2).removesuffix("/download")
    tab = visitor.open(
        new_tab(viewport=viewport, color_scheme=scheme), f"{path}?key={key}&base={base}&run={run}&runs={base},{run}"
    )
    expect(tab.get_by_role("alert")).to_have_count(0)
    assert tab.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    if route.endpoint.__module__.endswith((".evals", ".runs", ".compare", ".leaderboard")):
        assert tab.evaluate("[...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth)")
    assert_accessible(tab)
