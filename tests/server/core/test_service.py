import json


def test_each_call_is_one_log_line_without_its_token(server, org, api):
    request_id = api.post("eval_list", agent_id="no-such-agent").headers["X-Request-Id"]
    (line,) = [json.loads(line) for line in server.log().splitlines() if request_id in line]
    expected = {"user_id": api.user_id, "org_id": org.id, "operation": "eval_list", "code": "NotFound"}
    assert expected.items() <= line.items()
    assert line["duration_ms"] > 0
    assert api.token not in server.log()
