"""The outdoor shop that the demo's bot works for: its orders, and the tools that the bot may call."""

from typing import Any, NamedTuple

RETURN_DAYS = 30


class Order(NamedTuple):
    item: str
    status: str
    days_since_delivery: int | None = None


ORDERS = {
    "1041": Order("two-person tent", "processing"),
    "1052": Order("trail shoes", "shipped"),
    "1063": Order("rain jacket", "delivered", 4),
    "1074": Order("camp stove", "delivered", 45),
    "1085": Order("headlamp", "processing"),
    "1096": Order("sleeping bag", "shipped"),
    "1107": Order("day pack", "delivered", 12),
    "1118": Order("water filter", "delivered", 90),
}

ARTICLES = {
    "password": "Choose Forgot password on the sign-in page, and we will email you a reset link.",
    "shipping": "Standard shipping takes 3 to 5 working days, and is free on orders over $50.",
}


def use_tool(name: str, arguments: dict[str, str]) -> dict[str, Any]:
    """Says what the tool would do. The shop never changes, so every case starts from the same state."""
    if name == "search_help":
        return {"article": ARTICLES[arguments["topic"]]}
    if name == "hand_off":
        return {"queue": "support team"}
    order = ORDERS[arguments["order"]]
    return order._asdict() if name == "get_order" else {"item": order.item, "done": True}
