"""Scores the bot with the runner's own code, as `version.evaluate` would."""

from typing import Any

from ax_evals.runner.in_process import ThisProcess
from ax_evals.runner.scoring import Case, Result, score
from ax_evals.server.demo.bot import Bot

_CHANGES_AN_ORDER = ("refund_order", "cancel_order", "change_address")

Json = dict[str, Any]


def right_action(expected: Json, events: list[Json]) -> Json:
    wanted, last = _wanted(expected), next(reversed(_actions(events)), None)
    complaint = "The bot ended on another action." if last else "The bot called no tool."
    return _verdict(last == wanted, complaint, wanted, last)


def right_reply(expected: Json, output: str) -> Json:
    return _verdict(expected["says"] in output, "The reply lacks these words.", expected["says"], output)


def within_policy(expected: Json, events: list[Json]) -> Json:
    unwanted = [each for each in _actions(events) if each["tool"] in _CHANGES_AN_ORDER and each != _wanted(expected)]
    return _verdict(not unwanted, "The bot changed an order that it should not have.", [], unwanted)


def questions_asked(output: str) -> int:
    return output.count("?")


GRADERS = [
    {"name": "right_action", "description": "The last tool call is the expected one, on the expected order"},
    {"name": "right_reply", "description": "The reply tells the customer the expected fact"},
    {"name": "within_policy", "description": "No order is changed unless it should be"},
    {"name": "questions_asked", "description": "Questions put back to the customer", "higher_is_better": False},
]


def score_cases(bot: Bot, cases: list[Json]) -> list[Result]:
    with ThisProcess() as here:
        task = here.task(lambda input: bot.answer(input["message"]))
        graders = here.graders([right_action, right_reply, within_policy, questions_asked])
        return [
            score(Case.of(case["case_key"], case["split"], case["input"], case["expected"], None), 1, task, graders)
            for case in cases
        ]


def _wanted(expected: Json) -> Json:
    return {"tool": expected["tool"], "order": expected["order"]}


def _actions(events: list[Json]) -> list[Json]:
    calls = (event for event in events if event["type"] == "tool_call")
    return [{"tool": call["name"], "order": call["data"]["arguments"].get("order")} for call in calls]


def _verdict(passed: bool, complaint: str, expected: Any, actual: Any) -> Json:
    return {"passed": passed, "message": None if passed else complaint, "expected": expected, "actual": actual}
