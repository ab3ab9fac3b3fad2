from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import Server, free_port, scratch_dir, wait_until
from tests.support.tenants import HTTP, Org


def test_metrics_add_up_across_workers_and_hold_no_tenant_data():
    port, temporary = free_port(), scratch_dir()
    with Server({"AX_METRICS_PORT": port, "TMPDIR": temporary}, args=["--workers", 2]) as server:
        api = Org.create(server).user()
        made = 0

        def both_workers_have_answered():
            nonlocal made
            HTTP.post(f"{server.url}/api/v1/whoami", headers=api.headers | {"Connection": "close"}).raise_for_status()
            made += 1
            return len(list(Path(temporary).glob("*/counter_*"))) == 2

        wait_until(both_workers_have_answered, "both workers to answer")
        api.refusal("eval_list", agent_id="a-private-name")
        HTTP.post(f"{server.url}/api/v1/a-private-name", headers=api.headers)

        text = HTTP.get(f"http://127.0.0.1:{port}/metrics").text
        assert "ax_calls" not in HTTP.get(f"{server.url}/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    calls = {(s.labels["operation"], s.labels["code"]): s.value for s in samples if s.name == "ax_calls_total"}
    assert calls == {("whoami", "OK"): made, ("eval_list", "NotFound"): 1}
    assert sum(s.value for s in samples if s.name == "ax_call_seconds_count") == made + 1
    assert {label for sample in samples for label in sample.labels} == {"operation", "code", "le"}
    assert not list(temporary.iterdir())
