import asyncio
import enum
import json
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from ax_evals.client import results
from ax_evals.client.results import outgoing, verdict
from ax_evals.errors import InvalidArgument
from ax_evals.server.core.arguments import validate
from ax_evals.server.runs.reported import NewAssertion, NewEvent, NewResult
from ax_evals.server.settings import Settings

NAN = float("nan")
SETTINGS = Settings()


class Usage(BaseModel):
    prompt_tokens: int = 9
    prompt_tokens_details: dict | None = {"cached_tokens": 4, "audio_tokens": None}
    completion_tokens_details: dict | None = None
    service_tier: str = "standard"
    cost: float = 0.002


class Answer(BaseModel):
    text: str
    at: datetime


@dataclass
class Step:
    weights: object


class Mood(enum.Enum):
    CALM = "calm"


def test_what_programs_really_hold_is_converted_and_stored(at, version):
    noon = datetime(2030, 1, 31, 12, tzinfo=UTC)
    with version.start_run() as run:
        run.record(
            np.str_("000"),
            passed=np.float32(0.9) > 0.5,
            trial=np.int64(2),
            scores={"f1": np.float32(0.5), "hit": np.True_, "rouge": NAN, "bleu": np.nan, "judge": "0.25"},
            output={"cut": "ok \ud83d", "pair": "\ud83d\ude00", 1: Answer(text="é", at=noon), None: Step(np.eye(2))},
            error=TimeoutError("slow"),
            latency_ms=np.float64(12.5),
            cost_usd=Decimal("0.002"),
            tokens=Usage(),
            assertions=({"grader": "f1", "passed": np.False_, "score": NAN, "actual": (Mood.CALM, {NAN})},),
            events=[{"type": "step", "timestamp": noon, "data": Counter(a=2**70)}],
        )
    detail = at.call("eval_result_detail", run_id=run.id, case_key="000", trial=2)
    assert detail["result"] == detail["result"] | {
        "status": "passed",
        "scores": {"f1": 0.5, "hit": 1, "judge": 0.25},
        "output": {
            "cut": "ok \ufffd",
            "pair": "😀",
            "1": {"text": "é", "at": "2030-01-31T12:00:00Z"},
            "null": {"weights": [[1, 0], [0, 1]]},
        },
        "error": "TimeoutError: slow",
        "latency_ms": 12.5,
        "cost_usd": 0.002,
        "tokens": {"prompt_tokens": 9, "prompt_tokens_details.cached_tokens": 4},
    }
    assert [(each["passed"], each["score"], each["actual"]) for each in detail["assertions"]] == [
        (False, None, ["calm", [None]])
    ]
    assert [(each["timestamp"], each["data"]) for each in detail["events"]] == [
        ("2030-01-31T12:00:00.000000Z", {"a": 2**70})
    ]


@pytest.fixture
def unawaited():
    coroutine = asyncio.sleep(0)
    yield coroutine
    coroutine.close()


def test_only_true_and_false_are_verdicts(unawaited):
    assert {verdict("k", value) for value in (True, 1, 1.0, np.True_, np.int8(1))} == {"passed"}
    assert {verdict("k", value) for value in (False, 0, 0.0, np.False_)} == {"failed"}
    for value in ("false", "true", "", 0.2, 2, NAN, [], [False], np.array([True]), re.match("", ""), bool, unawaited):
        with pytest.raises(InvalidArgument, match="'k' was not recorded: passed: must be True or False"):
            verdict("k", value)


def test_what_cannot_be_converted_is_refused_by_case_and_field(unawaited):
    loop = []
    loop.append(loop)
    for field, value, problem in (
        ("output", {"reply": unawaited}, "holds a coroutine that was not awaited"),
        ("output", object(), "holds a value of type object"),
        ("output", Answer, "holds a value of type"),
        ("output", loop, "holds itself"),
        ("scores", {"perplexity": float("inf")}, "must be finite"),
    ):
        with pytest.raises(InvalidArgument, match=f"'k' was not recorded: {field}: {problem}"):
            outgoing({"case_key": "k", "status": "passed", field: value})


def test_the_check_knows_the_servers_fields():
    for ours, theirs in ((results._Result, NewResult), (results._Assertion, NewAssertion), (results._Event, NewEvent)):
        assert set(ours.__struct_fields__) == set(theirs.model_fields)


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


TIMES = ["2030-01-31T09:00:00Z", "2030-01-31T09:00:00.123456789+05:30", "2030-02-30T09:00:00Z", "2030-01-31T09:00:00"]
TIMES += ["2030-01-31T24:00:00Z", "2030-01-31T09:00:60Z", "2030-01-31T09:00:00+24:00", "0001-01-01T00:00:00Z"]
EDGES = [None, True, 0, 1, -1, 0.5, 10_000, 10_001, 2**63 - 1, 2**63, 1e100, 1.1e100, -1.1e100, 10**400, NAN, "", " "]
EDGES += ["\x1c", "a\0", "\ud800", "é", "1", "nan", "passed", "test", "x" * 512, "x" * 513, [], {}, [1], *TIMES]
EDGES += [nested(depth) for depth in (61, 62, 64, 65)]
EDGES += [{"x" * length: 1} for length in (64, 65)] + [dict.fromkeys(map(str, range(n)), 1) for n in (32, 33, 256, 257)]
PLACES = [
    *(lambda value, name=name: {name: value} for name in [*NewResult.model_fields, "misspelt"]),
    *(lambda value, name=name: {name: {"a": value}} for name in ("scores", "tokens")),
    *(lambda value, name=name: {name: {str(value): 1}} for name in ("scores", "tokens")),
    *(lambda value, name=name: {"assertions": [{"grader": "g", name: value}]} for name in NewAssertion.model_fields),
    *(lambda value, name=name: {"events": [{"type": "t", name: value}]} for name in NewEvent.model_fields),
]


def as_the_server_reads(result):
    try:
        return validate(NewResult, result, SETTINGS)
    except InvalidArgument:
        return None


def check_agreement(fields):
    """What the client queues, the server takes. What the server takes, the client sends with the same meaning."""
    result = {"case_key": "k", "status": "passed"} | fields
    unconverted = as_the_server_reads(result)
    try:
        ready = outgoing(result)
    except InvalidArgument:
        assert unconverted is None, result
        return
    sent = as_the_server_reads(json.loads(ready.json))
    assert sent is not None or not ready.surely_valid, result
    assert unconverted in (None, sent), result


def test_the_client_and_the_server_agree_at_every_edge():
    for place in PLACES:
        for value in EDGES:
            check_agreement(place(value))


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(PLACES), st.sampled_from(EDGES) | st.floats() | st.text()), max_size=3))
def test_the_client_and_the_server_agree_on_any_result(parts):
    check_agreement({name: item for place, value in parts for name, item in place(value).items()})
