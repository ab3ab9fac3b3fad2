"""Real Chromium. A folder's conftest.py takes the fixtures with `from tests.support.browser import chromium, ...`."""

import functools
import re
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.support.node import axe_script
from tests.support.programs import program

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


@contextmanager
def launched():
    """The machine's own Chromium, or else the one that `playwright install chromium` fetched."""
    with sync_playwright() as playwright:
        path = program("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def watched_tab(browser, **options):
    """A page with cookies of its own, which accepts confirmations and fails on a console error."""
    errors, documents = [], set()

    def on_console(message):
        # Chromium also logs a page's own 4xx or 503 status, which tests ask for on purpose.
        own_status = re.search("status of (4|503)", message.text) and message.location["url"] in documents
        if message.type == "error" and not own_status:
            errors.append(f"{message.text} ({message.location['url']})")

    with browser.new_context(**{"viewport": DESKTOP, **options}) as context:
        context.set_default_timeout(20_000)
        page = context.new_page()
        page.on("request", lambda request: request.is_navigation_request() and documents.add(request.url))
        page.on("console", on_console)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else errors.append(dialog.message))
        yield page
    assert not errors


@functools.cache
def _axe():
    return axe_script().read_text()


def assert_accessible(page):
    page.evaluate(_axe())
    violations = page.evaluate("axe.run({resultTypes: ['violations']}).then(found => found.violations)")
    serious = [
        (violation["id"], [node["html"] for node in violation["nodes"][:3]])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]
    assert not serious, f"{page.url}: {serious}"


@pytest.fixture(scope="module")
def chromium():
    """One a module, since Playwright holds this thread's event loop for as long as it runs."""
    with launched() as browser:
        yield browser


@pytest.fixture
def new_tab(chromium):
    """Opens further browsers, each a stranger to the others. Takes the options of Playwright's `new_context`."""
    with ExitStack() as tabs:
        yield lambda **options: tabs.enter_context(watched_tab(chromium, **options))


@pytest.fixture
def tab(new_tab):
    return new_tab()
