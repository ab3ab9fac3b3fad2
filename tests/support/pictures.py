"""Takes the docs' pictures of the demo again: python -m tests.support.pictures"""

import re
from pathlib import Path

from ax_evals.server.demo.seed import AGENT, EMAIL, EVAL
from tests.support.browser import launched, watched_tab
from tests.support.processes import Server

IMAGES = Path(__file__).parents[2] / "docs/images"
WIDTH, MARGIN = 1120, 12


def take(tab, name, last):
    """From the top of the page to the end of the element `last`."""
    box = last.bounding_box()
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + MARGIN}
    tab.screenshot(path=IMAGES / f"{name}.png", full_page=True, clip=clip)


def take_all(tab, server):
    tab.goto(server.url)
    tab.get_by_label("Email").fill(EMAIL)
    tab.get_by_label("Password").fill(re.search(r"Password +(\S+)", server.log())[1])
    tab.get_by_role("button", name="Sign in").click()
    tab.wait_for_url("**/orgs/**")
    home = f"{tab.url.rstrip('/')}/agents/{AGENT}/evals/{EVAL}"
    for name, path, table in (
        ("eval", "", "Runs"),
        ("compare", "/compare?base=hand-off&run=tidy-parsing", "by split"),
        ("leaderboard", "/leaderboard", "Ranking"),
    ):
        tab.goto(home + path)
        take(tab, name, tab.get_by_role("region", name=re.compile(table, re.IGNORECASE)).last)
    tab.goto(f"{home}/runs/tidy-parsing/review")
    tab.keyboard.press("p")
    take(tab, "review", tab.locator("#previous"))


if __name__ == "__main__":
    viewport = {"width": WIDTH, "height": 1200}
    with Server(args=["--demo"]) as demo, launched() as browser, watched_tab(browser, viewport=viewport) as page:
        take_all(page, demo)
