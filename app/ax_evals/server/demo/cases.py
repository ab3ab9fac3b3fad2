"""The demo's support cases, written for it."""

import re
from typing import Any

from ax_evals.server.demo.shop import ORDERS

# A row is the split, the customer's message, the tool that settles it, and words that the reply must hold.
_Row = tuple[str, str, str, str]

_FIRST_VERSION: dict[str, list[_Row]] = {
    "tracking": [
        ("train", "Where is order #1052?", "get_order", "shipped"),
        ("train", "Can you track order 1096 for me? I leave on Friday.", "get_order", "shipped"),
        ("train", "Has my tent shipped yet? The order number is 1041.", "get_order", "processing"),
        ("train", "Any update on #1085?", "get_order", "processing"),
        ("train", "What's the status of order #1063?", "get_order", "delivered"),
        ("train", "It's been a week and no sign of #1052.", "get_order", "shipped"),
        ("validation", "When will order 1052 arrive?", "get_order", "shipped"),
        ("validation", "Please track #1107.", "get_order", "delivered"),
        ("validation", "WHERE IS #1096", "get_order", "shipped"),
        ("test", "Where is my headlamp? It was order 1085.", "get_order", "processing"),
        ("test", "I'd like a status on #1041 before my trip.", "get_order", "processing"),
        ("test", "Did #1096 leave your warehouse?", "get_order", "shipped"),
    ],
    "refund": [
        ("train", "I want a refund for order #1063. The zip is stuck.", "refund_order", "refunded"),
        ("train", "Please refund 1107, the straps dig into my shoulders.", "refund_order", "refunded"),
        ("train", "The jacket from order 1063 leaks. I'd like my money back.", "refund_order", "refunded"),
        ("train", "Can I return the day pack? Order #1107.", "refund_order", "refunded"),
        ("train", "I never used the stove from #1074. Can I get a refund?", "get_order", "30 days"),
        ("train", "Refund order 1118 please, I found it in a drawer.", "get_order", "30 days"),
        ("validation", "Wrong size. How do I send back #1063?", "refund_order", "refunded"),
        ("validation", "I need a refund on order 1107.", "refund_order", "refunded"),
        ("validation", "I'd like to return the filter from #1118.", "get_order", "30 days"),
        ("test", "The colour is nothing like the photo. Refund #1107, please.", "refund_order", "refunded"),
        ("test", "Could you refund my rain jacket? The receipt says 1063.", "refund_order", "refunded"),
        ("test", "Is it too late to get my money back for #1074?", "get_order", "30 days"),
    ],
    "cancellation": [
        ("train", "Please cancel order #1041.", "cancel_order", "cancelled"),
        ("train", "I ordered twice by mistake. Cancel 1085.", "cancel_order", "cancelled"),
        ("train", "I changed my mind about #1085.", "cancel_order", "cancelled"),
        ("train", "Can you still cancel #1052?", "get_order", "already"),
        ("train", "Our trip is off, so please stop order 1041.", "cancel_order", "cancelled"),
        ("validation", "Cancel the tent, order 1041.", "cancel_order", "cancelled"),
        ("validation", "I'd like to cancel #1096 if there's time.", "get_order", "already"),
        ("validation", "Scrap #1085, I borrowed one from a friend.", "cancel_order", "cancelled"),
        ("test", "I found it cheaper elsewhere. Please cancel #1085.", "cancel_order", "cancelled"),
        ("test", "I changed my mind: cancel order no. 1041.", "cancel_order", "cancelled"),
        ("test", "Stop order #1052 if it hasn't left.", "get_order", "already"),
    ],
    "address": [
        ("train", "I need to change the address on #1041.", "change_address", "new address"),
        ("train", "We've moved. Can order 1085 go to our new place?", "change_address", "new address"),
        ("train", "The address on order #1096 is wrong.", "get_order", "already"),
        ("train", "Could you deliver #1041 to my office instead?", "change_address", "new address"),
        ("validation", "There's a typo in the address for order 1041.", "change_address", "new address"),
        ("validation", "I moved last week and #1052 is going to my old flat.", "get_order", "already"),
        ("test", "Please update the address for #1085.", "change_address", "new address"),
        ("test", "Order 1085 has my parents' address on it.", "change_address", "new address"),
    ],
    "password": [
        ("train", "I forgot my password.", "search_help", "reset link"),
        ("train", "I can't log in to my account.", "search_help", "reset link"),
        ("train", "How do I reset my password?", "search_help", "reset link"),
        ("validation", "I'm locked out after too many tries.", "search_help", "reset link"),
        ("test", "Your site says my password is wrong.", "search_help", "reset link"),
        ("test", "It won't let me into my account any more.", "search_help", "reset link"),
    ],
    "shipping": [
        ("train", "How long does shipping take?", "search_help", "3 to 5"),
        ("train", "Is delivery free?", "search_help", "$50"),
        ("train", "What do you charge for shipping?", "search_help", "$50"),
        ("validation", "How much is postage on a pair of socks?", "search_help", "$50"),
        ("test", "If I buy today, how quick is delivery?", "search_help", "3 to 5"),
        ("test", "Is there a minimum spend for free shipping?", "search_help", "$50"),
    ],
}

_ADDED_IN_SECOND: dict[str, list[_Row]] = {
    "escalation": [
        ("train", "Let me talk to a human.", "hand_off", "support team"),
        ("train", "This is my third message. I want a manager.", "hand_off", "support team"),
        ("train", "The stove from #1074 flared up and burned my hand.", "hand_off", "support team"),
        ("train", "I was charged twice for order #1063.", "hand_off", "support team"),
        ("validation", "Is there a real person I can speak to?", "hand_off", "support team"),
        ("validation", "Someone used my card on your site without asking.", "hand_off", "support team"),
        ("test", "No more bots. Get me a human, please.", "hand_off", "support team"),
        ("test", "My bank shows I was charged twice.", "hand_off", "support team"),
    ],
    "two-requests": [
        ("train", "Don't cancel #1041, I only want to know where it is.", "get_order", "processing"),
        ("train", "Where is my refund for order 1063? If you haven't started it, do.", "refund_order", "refunded"),
        ("train", "Shipping is too slow, so cancel 1085.", "cancel_order", "cancelled"),
        ("validation", "I don't need a refund, only the status of #1107.", "get_order", "delivered"),
        ("validation", "I can't log in, so could you track order 1052 for me?", "get_order", "shipped"),
        ("test", "Rather than cancel #1085, can you change its address?", "change_address", "new address"),
        ("test", "Delivery took ages and now I want to return order 1107.", "refund_order", "refunded"),
    ],
}


def _cases(topics: dict[str, list[_Row]]) -> list[dict[str, Any]]:
    return [_case(topic, number, row) for topic, rows in topics.items() for number, row in enumerate(rows, 1)]


def _case(topic: str, number: int, row: _Row) -> dict[str, Any]:
    split, message, tool, says = row
    order = next((order for order in ORDERS if order in message), None)
    return {
        "case_key": f"{topic}-{number:02}",
        "split": split,
        "tags": [topic, *(["bare-order-number"] if re.search(rf" {order}\b", message) else [])],
        "input": {"message": message},
        "expected": {"tool": tool, "order": None if tool == "hand_off" else order, "says": says},
    }


NEW_CASES = {1: _cases(_FIRST_VERSION), 2: _cases(_ADDED_IN_SECOND)}
NOTES = {1: "Everyday requests.", 2: "Adds requests that need a person, and messages that mention two things."}


def cases_of(version: int) -> list[dict[str, Any]]:
    return [case for added_in, cases in NEW_CASES.items() if added_in <= version for case in cases]
