import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from ax_evals.server.web.console.conversation import turns
from ax_evals.server.web.console.templating import environment
from tests.support.console import eval_path
from tests.support.tenants import case


def call(name="lookup", **data):
    return {"type": "tool_call", "name": name, "data": {"arguments": {}, **data}}


def answer(result, name="lookup", **data):
    return {"type": "tool_result", "name": name, "data": {"result": result, **data}}


def message(data):
    return {"type": "message", "data": data}


SAYS = message({"role": "assistant", "content": "Trying again"})


@pytest.mark.parametrize(
    ("events", "answered"),
    [
        ([call(), call(), answer("x")], [2]),
        ([call(), SAYS, call(), answer("x")], [2]),
        ([call(), call(), answer("x"), answer("y")], [1, 2]),
        ([call(), SAYS, call(), call(), answer("x"), answer("y")], [2, 3]),
        ([call("a"), call("b"), answer("x", "b"), answer("y", "a")], [2, 1]),
        ([call("a"), call("b"), answer("x", None), answer("y", None)], [1, 2]),
        ([call(id="a"), call(id="b"), answer("x", id="b"), SAYS, answer("y", id="a")], [2, 1]),
        ([call(id="a"), SAYS, call(id="a"), answer("x", id="a")], [2]),
        ([call(id="a"), call(id="b"), answer("x"), answer("y", id="b")], [1, 2]),
        ([call(), answer("x", id="a")], [1]),
        ([call(id="a"), answer("x", id="stray")], [None]),
        ([call(result="x"), answer("y")], [1, None]),
        ([answer("x"), call()], [None]),
    ],
)
def test_a_result_names_the_call_that_it_answers(events, answered):
    assert [turn.number for turn in turns(events) if turn.kind == "tool_result"] == answered


def test_a_result_keeps_its_place_and_its_own_fields():
    drawn = turns([call(id="a", took=1), SAYS, answer("x", id="a", took=2)])
    assert [(turn.kind, turn.rest) for turn in drawn] == [
        ("tool_call", {"took": 1}),
        ("message", {}),
        ("tool_result", {"took": 2}),
    ]


ARGUMENTS, WEATHER = {"city": "Oslo"}, {"sky": "clear"}
FUNCTION = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}
ASKED = {"role": "user", "content": "Weather?"}
CHAT = [
    ASKED,
    {"role": "assistant", "content": "Looking", "refusal": None}
    | {"tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION}]},
    {"role": "tool", "tool_call_id": "c1", "content": json.dumps(WEATHER)},
]
RESPONSES = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
    {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Looking", "annotations": []}],
    },
    {"type": "function_call", "id": "fc_9", "call_id": "c1", **FUNCTION},
    {"type": "function_call_output", "call_id": "c1", "output": json.dumps(WEATHER)},
]
USE = {"type": "tool_use", "id": "c1", "name": "weather", "input": ARGUMENTS}
USED = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": json.dumps(WEATHER)}]}
ANTHROPIC = [
    ASKED,
    {"role": "assistant", "content": [{"type": "text", "text": "Looking"}, USE]},
    {"role": "user", "content": [USED]},
]
SHAPES = {
    f"{api}, {way}": events
    for api, messages in {"chat": CHAT, "responses": RESPONSES, "anthropic": ANTHROPIC}.items()
    for way, events in {
        "an event each": list(map(message, messages)),
        "named by role": [message(each) | {"name": each.get("role")} for each in messages],
        "one list": [{"type": "transcript", "data": messages}],
        "a request": [{"type": "request", "data": {"model": "m", "messages": messages}}],
    }.items()
} | {
    "a completion": [message(ASKED), {"type": "model", "data": {"choices": [{"message": CHAT[1]}]}}, message(CHAT[2])],
    "a response": [
        message(ASKED),
        {"type": "reply", "data": {"object": "response", "output": RESPONSES[1:3]}},
        message(RESPONSES[3]),
    ],
    "a call logged twice": [*map(message, CHAT[:2]), call("weather", arguments=ARGUMENTS, result=WEATHER)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_usual_message_shapes_read_alike(shape):
    assert [(turn.kind, turn.name, turn.said, turn.number) for turn in turns(SHAPES[shape])] == [
        ("message", "user", "Weather?", None),
        ("message", "assistant", "Looking", None),
        ("tool_call", "weather", ARGUMENTS, 1),
        ("tool_result", "weather", WEATHER, 1),
    ]


FIELDS = "role content type name id tool_calls function arguments result output error text choices message messages"
WORDS = "user tool text tool_use tool_result function_call reasoning message model tool_call"
_leaves = st.none() | st.sampled_from(WORDS.split()) | st.just("PLANTED")
_data = st.recursive(
    _leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner)
)


@given(st.sampled_from(WORDS.split()), _data)
def test_any_event_is_drawn_and_no_text_is_dropped(kind, data):
    recorded = json.dumps(data)
    drawn = environment().get_template("evals/conversation.html").module.conversation
    assert ("PLANTED" in drawn(turns([{"type": kind, "name": None, "data": data}]))) == ("PLANTED" in recorded)
    assert json.dumps(data) == recorded


def test_json_nested_too_deeply_to_indent_stays_text():
    deep = "[" * 500 + "]" * 500
    assert turns([answer(deep)])[0].said == deep


def test_results_are_open_and_indented_and_a_graders_turns_are_marked(api, visitor, tab):
    judging = [
        message({"role": "user", "content": "Is it right?", "grader": "judge"}),
        {"type": "model", "name": "big-model", "data": {"output": "GRADE: C", "grader": "judge"}},
    ]
    api = api.with_dataset([case("k")], publish=True)
    run = api.run([{"case_key": "k", "status": "passed", "events": [call(), *map(message, CHAT), *judging]}])
    visitor.open(tab, f"{eval_path(api)}/runs/{run['id']}/result?key=k")
    labels = ["call 1", "user", "assistant", "call 2", "result of 2", "to the grader", "grader"]
    expect(tab.locator(".conversation h3")).to_have_text(labels)
    expect(tab.locator(".tool_call").first).to_contain_text("no result")
    expect(tab.get_by_text("clear", exact=True)).to_be_visible()
    left = [tab.locator(f".{kind} .said").last.bounding_box()["x"] for kind in ("tool_call", "tool_result")]
    assert left[0] < left[1]
    expect(tab.locator(".speakers")).to_contain_text("The grader judge")
    expect(tab.locator(".from-user")).to_have_count(1)
