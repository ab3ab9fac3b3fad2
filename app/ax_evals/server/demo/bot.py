"""A rule-based support bot, and the releases it went through."""

import re
from dataclasses import dataclass, replace
from typing import Any

from ax_evals.runner import add_event
from ax_evals.server.demo.shop import RETURN_DAYS, use_tool

# The first intent with a matching phrase wins.
_KEYWORDS = {
    "refund": ["refund"],
    "cancel": ["cancel"],
    "address": ["address"],
    "track": ["where is", "track", "status"],
    "password": ["password"],
    "shipping": ["shipping"],
}
_SYNONYMS = {
    "refund": ["money back", "return", "send back"],
    "cancel": ["changed my mind", "stop order"],
    "address": ["moved"],
    "track": ["shipped", "arrive", "update on"],
    "password": ["log in", "locked out"],
    "shipping": ["delivery", "postage"],
}
_WITH_SYNONYMS = {intent: [*phrases, *_SYNONYMS[intent]] for intent, phrases in _KEYWORDS.items()}
_WITH_HAND_OFF = {"hand_off": ["human", "manager", "real person", "charged twice"], **_WITH_SYNONYMS}


def _say(role: str, content: str) -> None:
    add_event("message", {"role": role, "content": content}, name=role)


def _call(tool: str, **arguments: str) -> dict[str, Any]:
    result = use_tool(tool, arguments)
    add_event("tool_call", {"arguments": arguments, "result": result}, name=tool)
    return result


@dataclass(frozen=True)
class Bot:
    phrases: dict[str, list[str]]
    order_pattern: str = r"\b(\d{4})\b"
    checks_policy: bool = False

    def answer(self, message: str) -> str:
        _say("user", message)
        reply = self._reply(message.lower())
        _say("assistant", reply)
        return reply

    def _reply(self, message: str) -> str:
        intent = next((intent for intent, phrases in self.phrases.items() if any(p in message for p in phrases)), None)
        if intent is None:
            return "Sorry, I did not understand that. Could you put it another way?"
        if intent == "hand_off":
            return f"I have passed this to our {_call('hand_off')['queue']}, who will write to you today."
        if intent in ("password", "shipping"):
            return str(_call("search_help", topic=intent)["article"])
        if found := re.search(self.order_pattern, message):
            return self._settle(intent, found[1])
        return "I can help with that. What is your order number?"

    def _settle(self, intent: str, number: str) -> str:
        order = _call("get_order", order=number)
        item = order["item"]
        if intent == "track":
            return f"The status of your {item} is: {order['status']}."
        if intent == "refund":
            if self.checks_policy and (order["days_since_delivery"] or 0) > RETURN_DAYS:
                return f"Sorry, we can only take your {item} back within {RETURN_DAYS} days of delivery."
            _call("refund_order", order=number)
            return f"I have refunded your {item}. A return label is on its way."
        if self.checks_policy and order["status"] != "processing":
            return f"Sorry, your {item} has already left our warehouse, so I cannot change the order."
        if intent == "cancel":
            _call("cancel_order", order=number)
            return f"I have cancelled your {item}. You will not be charged."
        _call("change_address", order=number)
        return f"I am holding your {item}, and have emailed you a link to enter the new address."


@dataclass(frozen=True)
class Release:
    name: str
    change: str
    dataset_version: int
    bot: Bot
    branch: str = "main"


_CAREFUL = Bot(_WITH_SYNONYMS, checks_policy=True)
_BEST = replace(_CAREFUL, phrases=_WITH_HAND_OFF)

RELEASES = [
    Release("keywords", "Route by keyword", 1, Bot(_KEYWORDS)),
    Release("synonyms", "Know other words for each request", 1, Bot(_WITH_SYNONYMS)),
    Release("policy-checks", "Check the return window and shipping status first", 1, _CAREFUL),
    Release("harder-cases", "The same bot, on the second version of the dataset", 2, _CAREFUL),
    Release("hand-off", "Pass some requests to a person", 2, _BEST),
    Release(
        "tidy-parsing",
        "Stop mistaking years and prices for order numbers",
        2,
        replace(_BEST, order_pattern=r"#(\d{4})\b"),
        branch="tidy-parsing",
    ),
]
