from ax_evals.server.web.console.conversation import turns


def call(**data):
    return {"type": "tool_call", "name": "lookup", "data": {"arguments": {}, **data}}


def answer(result, **data):
    return {"type": "tool_result", "name": "lookup", "data": {"result": result, **data}}


def test_a_result_joins_its_call_by_id_or_else_in_order():
    drawn = turns(
        [call(id="a"), call(id="b"), answer(2, id="b"), answer(1, id="a"), call(), call(), answer(3), answer(0)]
    )
    assert [turn.rest["result"] for turn in drawn] == [1, 2, 3, 0]


def test_nothing_recorded_is_dropped():
    message = {"type": "message", "data": {"role": "user", "content": "Hi", "language": "en"}}
    drawn = turns([message, answer(None, id="stray"), {"type": "message", "data": "bare"}, {"type": "log"}])
    assert [(turn.kind, turn.name, turn.said, turn.rest) for turn in drawn] == [
        ("message", "user", "Hi", {"language": "en"}),
        ("tool_result", "lookup", None, {"id": "stray"}),
        ("other", "message", "bare", {}),
        ("other", "log", None, {}),
    ]
