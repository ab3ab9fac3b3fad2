"""What every log format is read into."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import msgspec

from ax_evals.errors import InvalidArgument

FORMATS = (
    "an Inspect AI log (.eval or .json), promptfoo's JSON output, a JUnit XML report, "
    "or results as JSON Lines, .csv or .xlsx"
)

LONGEST_VALUE = 64 * 2**20  # Of one sample, line or test.

Json = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    scorers: Sequence[str] = ()  # Those that decide whether an Inspect sample passed.
    encoding: str | None = None
    sheet: str | None = None


class LoggedCase(msgspec.Struct, frozen=True, kw_only=True):
    """A case as the log knows it."""

    identity: Hashable  # The same for all trials of one case, and different for every other case.
    label: str  # Names the case in messages.
    key: str | None = None  # Its own id, where that is safe to show to every reader.
    aliases: Sequence[str] = ()  # Further keys that it may have in a dataset. They are looked up, never stored.
    input: Any = None
    input_forms: Sequence[Any] = ()  # How a dataset might spell the input, likeliest first.
    expected: Any = None
    metadata: Json = {}


Sample = tuple[LoggedCase, Json]
"""A case and one result for it, as `eval_results_record` takes it but for the key."""


@dataclass(frozen=True, kw_only=True)
class LoggedRun:
    label: str  # Tells this run from the others of its file. Like `metadata`, it holds no case content.
    metadata: dict[str, str]
    samples: Callable[[], Iterable[Sample]]  # Called once for each pass, so a large log need not fit in memory.
    status: str = "completed"
    started_at: str | None = None
    finished_at: str | None = None
    notes: Sequence[str] = ()
    # The figures that the log states for itself, by our grader's name or PASS_RATE, each with the log's name for it.
    own_figures: dict[str, tuple[str, float]] = field(default_factory=dict)
    # What could make our figure for a grader differ from the log's. It is known after a pass over the samples.
    reasons_to_differ: Callable[[str], list[str]] = lambda grader: []


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def instant(text: str | None, later_by_ms: float = 0) -> str | None:
    """A time that names its zone. One that does not is left out, since any guess could be hours off."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    if not moment.tzinfo:
        return None
    # The durations of tests that ran in parallel can add up to a time that has not come yet.
    return min(moment + timedelta(milliseconds=later_by_ms), max(moment, datetime.now(moment.tzinfo))).isoformat()


@contextmanager
def shaped_as(kind: str, place: str) -> Iterator[None]:
    """Reports a missing or mistyped field in another program's log as bad input."""
    try:
        yield
    except KeyError as error:
        raise InvalidArgument(f"{place} lacks the field {error}, which {kind} has.") from None
    except (TypeError, AttributeError, IndexError, ValueError, OverflowError, RecursionError) as error:
        raise InvalidArgument(f"{place} is not laid out like {kind}: {error}.") from None
