"""Finding each logged case in a published version."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ax_evals.client import Case
from ax_evals.formats.keys import hashed_key, input_digest, is_hashed_key
from ax_evals.formats.runs.logs import LoggedCase


class _Digests(NamedTuple):
    input: bytes
    expected: bytes | None


class VersionIndex:
    """A version's keys and splits, with digests of the content that the caller may see."""

    def __init__(self, cases: Iterable[Case] = (), splits: Mapping[str, str] | None = None) -> None:
        """Give either the cases or, where no content is needed, each key's split."""
        self.splits = dict(splits or {})
        self.digests: dict[str, _Digests | None] = dict.fromkeys(self.splits)
        self.hidden = 0
        self.keys_by_input: dict[bytes, list[str]] = defaultdict(list)
        for case in cases:
            self.splits[case.case_key] = case.split
            if case.redacted_held_out:
                self.digests[case.case_key] = None
                self.hidden += 1
            else:
                digests = self.digests[case.case_key] = _Digests(_loose(case.input), _answer(case.expected))
                self.keys_by_input[digests.input].append(case.case_key)


@dataclass
class Matches:
    """`keys` gives each matched case's key. The lists name cases to warn about, by key or by place in the log."""

    keys: dict[Hashable, str] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    input_differs: list[str] = field(default_factory=list)
    expected_differs: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


class Wanted(NamedTuple):
    """What matching needs of a logged case, without its content."""

    label: str
    own_key: bool
    keys: list[str]
    keys_of_inputs: list[str]
    names: Sequence[str]
    inputs: list[bytes]
    expected: bytes | None

    @classmethod
    def of(cls, case: LoggedCase) -> "Wanted":
        keys = [key for key in (case.key, *case.aliases) if key is not None]
        hashed = [hashed_key(form) for form in case.input_forms]
        inputs = [_loose(form) for form in case.input_forms]
        return cls(case.label, case.key is not None, keys, hashed, case.aliases, inputs, _answer(case.expected))

    def derived_keys(self) -> list[str]:
        # A dataset without ids is keyed by a hash of each input, so even its hidden cases can be found.
        # An id that quotes its case is stored as a hash too, so each name is hashed, unless it is a row number.
        names = (name for name in self.names if not (self.own_key and name.isdecimal()))
        return [*self.keys_of_inputs, *map(hashed_key, names)]


def match(wanted: dict[Hashable, Wanted], index: VersionIndex) -> Matches:
    """Gives each logged case a key of its own. Surer evidence goes first, so a guess never takes another's key."""
    matches, taken = Matches(), set()
    repeats: dict[str, int] = defaultdict(lambda: 1)
    queues: dict[bytes, deque[str]] = {}
    has_hashed_keys = any(map(is_hashed_key, index.digests))

    def derived_keys(case: Wanted) -> list[str]:
        return [key for key in case.derived_keys() if key in index.digests] if has_hashed_keys else []

    def by_key(case: Wanted) -> Iterable[str]:
        # Row numbers shift when a dataset is shuffled, so a key counts only if no other case has this very input.
        elsewhere = not index.keys_by_input.keys().isdisjoint(case.inputs) or derived_keys(case)
        for key in case.keys:
            digests = index.digests.get(key)
            if not elsewhere or (digests and digests.input in case.inputs):
                yield key

    def by_derived_key(case: Wanted) -> Iterable[str]:
        for key in derived_keys(case):
            yield key
            repeats[key] += 1
            yield f"{key}-{repeats[key]}"

    def by_input(case: Wanted) -> Iterable[str]:
        for digest in case.inputs:
            if digest not in queues:
                queues[digest] = deque(index.keys_by_input.get(digest, ()))
            while queues[digest]:
                yield queues[digest].popleft()

    def by_key_alone(case: Wanted) -> Iterable[str]:
        return case.keys

    def by_hidden_key(case: Wanted) -> Iterable[str]:
        return (key for key in case.keys if key in index.digests and index.digests[key] is None)

    for candidates in (by_key, by_hidden_key, by_derived_key, by_input, by_key_alone):
        for identity, case in wanted.items():
            if identity not in matches.keys:
                for candidate in candidates(case):
                    if candidate in index.digests and candidate not in taken:
                        matches.keys[identity] = candidate
                        taken.add(candidate)
                        break

    for identity, case in wanted.items():
        if (key := matches.keys.get(identity)) is None:
            matches.unmatched.append(case.label)
        elif (digests := index.digests[key]) is None:
            if case.inputs or case.expected:
                matches.unchecked.append(key)
        else:
            if case.inputs and digests.input not in case.inputs:
                matches.input_differs.append(key)
            if case.expected and digests.expected and case.expected != digests.expected:
                matches.expected_differs.append(key)
    return matches


def _loose(value: Any) -> bytes:
    return input_digest(_as_text(value))


def _answer(value: Any) -> bytes | None:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return None if value is None else _loose(value)


def _as_text(value: Any) -> Any:
    """A CSV holds "144" where a log holds 144, and harnesses trim text. Neither is a difference."""
    if isinstance(value, dict):
        return {name: _as_text(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return str(value).lower() if isinstance(value, bool) else str(value).strip()
