"""A result's events as the turns of a conversation, in their order, with each tool result matched to its call."""

from collections import defaultdict
from itertools import groupby

from ax_evals.server.core.operation import Payload
from ax_evals.server.web.console.event_shapes import Turn, turns_of
from ax_evals.server.web.console.values import compact

# Each turn takes some markup, and one event may hold any number of them.
_MOST_TURNS = 2000


def turns(events: list[Payload]) -> list[Turn]:
    drawn: list[Turn] = []
    for event in events:
        found = turns_of(event)
        fits = len(found) <= max(2, _MOST_TURNS - len(drawn))
        drawn += found if fits else [Turn("other", event["type"], event["data"])]
    drawn = _without_repeated_calls(drawn)
    for number, call in enumerate((turn for turn in drawn if turn.kind == "tool_call"), 1):
        call.number = number
        if call.answer:
            call.answer.number = number
    _match_results(drawn)
    return drawn


def _without_repeated_calls(drawn: list[Turn]) -> list[Turn]:
    """A harness may log a call twice: in the model's message, and as an event when it runs. The event is kept."""
    asked: defaultdict[tuple[str, str], list[Turn]] = defaultdict(list)
    repeated = set()
    for turn in drawn:
        if turn.kind == "message" or (turn.kind == "tool_result" and turn.id):
            asked.clear()
        elif turn.kind == "tool_call":
            alike = asked[turn.name, compact(turn.said)]
            if turn.in_message:
                alike.append(turn)
            elif alike and _adds_to(turn, alike[0]):
                turn.id, turn.rest = turn.id or alike[0].id, alike[0].rest | turn.rest
                repeated.add(alike.pop(0))
    return [turn for turn in drawn if turn not in repeated]


def _adds_to(event: Turn, asked: Turn) -> bool:
    same_id = event.id == asked.id or None in (event.id, asked.id)
    return same_id and not asked.answer and not event.rest.keys() & asked.rest.keys()


def _match_results(drawn: list[Turn]) -> None:
    """A result answers the latest open call with its id. Without ids, a row of results answers as many of the latest
    open calls to that tool, in order: so parallel calls pair up, and after a retry the first call stays unanswered."""
    open_calls: defaultdict[tuple[str, str], list[Turn]] = defaultdict(list)
    for kind, row in groupby(drawn, lambda turn: turn.kind):
        if kind == "tool_call":
            for call in row:
                for key in (("id", call.id or ""), ("name", call.name), ("any", "")):
                    open_calls[key].append(call)
        elif kind == "tool_result":
            waiting: defaultdict[tuple[str, str], list[Turn]] = defaultdict(list)
            for result in row:
                if result.number is None:
                    waiting[_matched_by(result, open_calls)].append(result)
            for key in sorted(waiting, key=lambda key: ("id", "name", "any").index(key[0])):
                for call, result in zip(_latest(open_calls[key], len(waiting[key])), waiting[key], strict=False):
                    call.answer, result.number, result.name = result, call.number, result.name or call.name


def _matched_by(result: Turn, open_calls: dict[tuple[str, str], list[Turn]]) -> tuple[str, str]:
    # An id that no call has is ignored only if some call has none.
    if result.id and (("id", result.id) in open_calls or ("id", "") not in open_calls):
        return "id", result.id
    return ("name", result.name) if result.name else ("any", "")


def _latest(calls: list[Turn], count: int) -> list[Turn]:
    """Takes that many unanswered calls off the end, and gives them oldest first."""
    taken: list[Turn] = []
    while calls and len(taken) < count:
        if not (call := calls.pop()).answer:
            taken.append(call)
    return taken[::-1]
