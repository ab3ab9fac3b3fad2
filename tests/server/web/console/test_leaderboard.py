from playwright.sync_api import expect

from ax_evals.server.web.console.charts import TradeOffChart
from tests.support.cli import Ax
from tests.support.console import eval_path, text_of
from tests.support.tenants import case


def test_runs_are_ranked_with_ties_and_can_be_sorted_and_picked(api, visitor, tab):
    api = api.with_dataset([case(str(n), tags=["late"] if n >= 20 else []) for n in range(30)], publish=True)
    for name, passing, cost in (("Big", 28, 0.5), ("dear", 10, 0.9), ("mid", 27, 0.05), ("tiny", 12, 0.001)):
        statuses = ["passed" if n < passing else "failed" for n in range(30)]
        api.run([{"case_key": str(n), "status": s, "cost_usd": cost} for n, s in enumerate(statuses)], name=name)
    api.run([{"case_key": "0", "status": "passed"}], name="smoke")
    visitor.open(tab, eval_path(api))
    tab.get_by_role("link", name="Leaderboard").click()
    names = tab.locator(".ranking .name a")
    expect(names).to_have_text(["Big", "mid", "tiny", "dear"])
    expect(tab.locator(".ranking .name .badge")).to_have_text(["best", "tied with best"])
    expect(tab.locator(".verdict")).to_contain_text("1 more run cannot be told apart from the best")
    expect(tab.locator("main")).to_contain_text("1 run did not score the same cases and is left out: smoke")
    expect(tab.locator(".best-buys a")).to_have_text(["tiny", "mid", "Big"])
    expect(tab.locator(".trade-off circle")).to_have_count(4)

    for heading, order in (
        ("Cost per case", "tiny mid Big dear"),
        ("Cost per case", "dear Big mid tiny"),
        ("Run", "Big dear mid tiny"),
    ):
        tab.get_by_role("columnheader").get_by_role("link", name=heading).click()
        expect(names).to_have_text(order.split())
    tab.get_by_label("Filter by tag").fill("late")
    tab.keyboard.press("Enter")
    expect(tab.locator(".verdict")).to_contain_text("80.0% on 10 cases")
    for name in ("Big", "mid"):
        tab.get_by_label(f"Pick {name}").check()
    tab.get_by_role("button", name="Compare picked").click()
    expect(tab.get_by_role("heading", name="No clear difference in late")).to_be_visible()


def test_a_best_buy_is_beaten_by_no_run_that_costs_as_little():
    def row(rank, price):
        return {"rank": rank, "mean": 1 / rank, "ci_low": None, "ci_high": None, "price": price}

    chart = TradeOffChart([row(1, 100), row(1, 10), row(3, 1), row(4, 1), row(5, 0.1), row(6, None)], "price")
    assert [(each.row["rank"], each.dot.x) for each in chart.best_buys] == [(5, 0), (3, 33.33), (1, 66.67)]


def test_a_long_history_is_ranked_whole_only_on_request(api, visitor):
    api = api.with_dataset([case("k")], publish=True)
    api.run([{"case_key": "k", "status": "passed"}], name="ancient")
    for _ in range(200):
        api.run([])
    path = f"{eval_path(api)}/leaderboard"
    text = text_of(visitor.get(path))
    assert ("Only the latest 200 runs" in text, "ancient" in text) == (True, False)
    assert "ancient" in text_of(visitor.get(f"{path}?all=1"))


def test_fifty_models_from_one_file_are_ranked_and_not_drawn_over_time(api, visitor, real_data):
    api = api.with_dataset()
    ax = Ax(AX_URL=api.url, AX_TOKEN=api.token, AX_AGENT=api.ids["agent_id"], AX_EVAL=api.ids["eval_id"])
    log = real_data / "runs/promptfoo/llmmath_50models_v3.json"
    ax("runs", "import", log, "--dataset", "math", "--create-dataset", "--split", "validation")
    assert "See the leaderboard" in text_of(visitor.get("/"))
    page = visitor.get(eval_path(api))
    assert ('class="trend"' in page.text, "5 of 50 runs share first place" in text_of(page)) == (False, True)
    page = visitor.get(f"{eval_path(api)}/leaderboard")
    assert page.text.count('name="pick"') == 50
    assert "These cases cannot tell any run from the best" in text_of(page)


def test_a_tag_that_no_case_has_is_not_blamed_on_the_runs(api, visitor):
    api = api.with_dataset([case("k")], publish=True)
    api.run([{"case_key": "k", "status": "passed"}])
    text = text_of(visitor.get(f"{eval_path(api)}/leaderboard?tag=typo"))
    assert ("No completed run has this score" in text, "did not score the same" in text) == (True, False)
