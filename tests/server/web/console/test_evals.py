from tests.support.console import eval_path, text_of
from tests.support.tenants import case


def test_graders_outlast_a_run_in_which_everything_errored(api, visitor):
    api = api.with_dataset([case("k")], publish=True)
    api.run([{"case_key": "k", "status": "passed", "scores": {"tone": 0.75}}])
    api.run([{"case_key": "k", "status": "error"}])
    assert "grader=tone" in visitor.get(eval_path(api)).text
    assert "0.75" in text_of(visitor.get(f"{eval_path(api)}?grader=tone"))
