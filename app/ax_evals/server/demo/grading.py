"""Runs the bot on one case, and grades what it did."""

from time import perf_counter
from typing import Any

from ax_evals.server.demo.bot import Bot, Trace

GRADERS = [
    {"name": "right_action", "description": "The last tool call is the expected one, on the expected order"},
    {"name": "right_reply", "description": "The reply tells the customer the expected fact"},
    {"name": "within_policy", "description": "No order is changed unless it should be"},
    {"name": "questions_asked", "description": "Questions put back to the customer", "higher_is_better": False},
]
_CHANGES_AN_ORDER = ("refund_order", "cancel_order", "change_address")


def run_case(bot: Bot, case: dict[str, Any]) -> dict[str, Any]:
    trace, started = Trace(), perf_counter()
    reply = bot.answer(case["input"]["message"], trace)
    latency_ms = round(1000 * (perf_counter() - started), 3)
    assertions = _grade(case["expected"], reply, [event for event in trace.events if event["type"] == "tool_call"])
    return {
        "case_key": case["case_key"],
        "status": "passed" if all(assertion["passed"] for assertion in assertions) else "failed",
        "scores": {item["grader"]: item["score"] for item in assertions} | {"questions_asked": reply.count("?")},
        "output": reply,
        "latency_ms": latency_ms,
        "assertions": assertions,
        "events": trace.events,
    }


def _grade(expected: dict[str, Any], reply: str, calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    wanted = {"tool": expected["tool"], "order": expected["order"]}
    done = [{"tool": call["name"], "order": call["data"]["arguments"].get("order")} for call in calls]
    last = done[-1] if done else None
    unwanted = [action for action in done if action["tool"] in _CHANGES_AN_ORDER and action != wanted]
    wrong_action = "The bot ended on another action." if last else "The bot called no tool."
    return [
        _assertion("right_action", last == wanted, wrong_action, wanted, last),
        _assertion("right_reply", expected["says"] in reply, "The reply lacks these words.", expected["says"], reply),
        _assertion("within_policy", not unwanted, "The bot changed an order that it should not have.", [], unwanted),
    ]


def _assertion(grader: str, passed: bool, complaint: str, expected: Any, actual: Any) -> dict[str, Any]:
    return {
        "grader": grader,
        "passed": passed,
        "score": int(passed),
        "message": None if passed else complaint,
        "expected": expected,
        "actual": actual,
    }
