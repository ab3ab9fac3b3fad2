import shlex

from playwright.sync_api import expect

from tests.support.cli import Ax
from tests.support.console import eval_path, text_of
from tests.support.logs import write_lines
from tests.support.tenants import case


def test_graders_outlast_a_run_in_which_everything_errored(api, visitor):
    api = api.with_dataset([case("k")], publish=True)
    api.run([{"case_key": "k", "status": "passed", "scores": {"tone": 0.75}}])
    api.run([{"case_key": "k", "status": "error"}])
    assert "grader=tone" in visitor.get(eval_path(api)).text
    assert "0.75" in text_of(visitor.get(f"{eval_path(api)}?grader=tone"))


def test_a_metadata_filter_also_filters_the_chart_and_the_headline(api, visitor):
    api = api.with_dataset([case("k")], publish=True)
    for name, branch, status in (("first", "main", "passed"), ("second", "main", "passed"), ("trial", "wip", "failed")):
        api.run([{"case_key": "k", "status": status}], name=name, metadata={"branch": branch})
    assert "train 0.0% in the latest run, trial" in text_of(visitor.get(eval_path(api)))
    text = text_of(visitor.get(eval_path(api), params={"meta": '{"branch":"main"}'}))
    assert "train 100.0% in the latest run, second" in text
    assert "trial" not in text


def test_previous_keeps_to_the_metadata_filter(api, visitor, tab):
    api = api.with_dataset([case("k")], publish=True)
    for name, branch in (("first", "main"), ("trial", "wip"), ("second", "main")):
        api.run([{"case_key": "k", "status": "passed"}], name=name, metadata={"branch": branch})
    for query, base in (("", "trial"), ('?meta={"branch":"main"}', "first")):
        visitor.open(tab, eval_path(api) + query)
        tab.get_by_role("link", name="Compare with previous").first.click()
        expect(tab.get_by_label("Base")).to_have_value(base)


def test_the_latest_run_is_the_one_that_finished_last(api, visitor):
    api = api.with_dataset([case("k")], publish=True)
    slow = api.run([{"case_key": "k", "status": "passed"}], name="slow", finish=None)
    api.run([{"case_key": "k", "status": "failed"}], name="quick")
    api.call("eval_run_finish", run_id=slow["id"])
    text = text_of(visitor.get(eval_path(api)))
    assert all(words in text for words in ("100.0% in the latest run, slow", "slow latest"))


def test_one_error_among_scores_makes_no_pass_rate(api, visitor):
    api = api.with_dataset([case("a"), case("b")], publish=True)
    run = api.run(
        [{"case_key": "a", "status": "completed", "scores": {"bleu": 0.75}}, {"case_key": "b", "status": "error"}]
    )
    for path in ("/", eval_path(api), f"{eval_path(api)}/runs/{run['id']}", f"{eval_path(api)}/leaderboard"):
        text = text_of(visitor.get(path))
        assert ("0.75" in text, "Pass rate" in text) == (True, False), path


def test_an_eval_without_runs_gives_a_command_that_works_as_copied(api, visitor, tab, tmp_path):
    api = api.with_dataset([case("k")], publish=True)
    seen = api.record("eval_get")["updated_at"]
    api.call("eval_update", expected_updated_at=seen, values={"name": "Tom's first eval"})
    visitor.open(tab, eval_path(api))
    expect(tab.get_by_role("button", name="Compare picked")).to_have_count(0)
    _, *words = shlex.split(tab.locator("#runs code").last.inner_text())
    log = write_lines(tmp_path / "results.jsonl", [{"case_key": "k", "status": "passed"}])
    Ax(AX_URL=api.url, AX_TOKEN=api.token)(*(log if word == "FILE" else word for word in words))
    assert len(api.rows("eval_runs")) == 1
    assert "No run matches" in visitor.get(f"{eval_path(api)}?status=failed").text
