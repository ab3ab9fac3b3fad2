"""Which case each test of a JUnit report is. Keys are stored, so a test keeps its key from release to release."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ax_evals.formats.keys import hashed_key
from ax_evals.formats.runs.junit_xml import Suite, Test
from ax_evals.formats.runs.logs import LoggedCase

_CODE_PATH = re.compile(r"[\w.$:/\\-]+", re.ASCII)
_FUNCTION = re.compile(r"(?P<function>[A-Za-z_][\w.$:]*)(?:\(\)|(?P<arguments>[\[(/].*))?", re.ASCII | re.DOTALL)
_MOST_WORDS_IN_A_KEY = 6


def case_of(test: Test) -> LoggedCase:
    group, name = test.classname or test.suite.attributes.get("name", ""), test.name
    full_name = f"{group}::{name}" if group else name
    key = test.case_key or _key(group, name, full_name)
    aliases = [full_name, f"{group}.{name}", name, *re.findall(r"\[(.+)\]$", name), *_titles(test, name.strip())]
    return LoggedCase(identity=key, label=key, key=key, aliases=list(dict.fromkeys(aliases)), input=full_name)


def _key(group: str, name: str, full_name: str) -> str:
    """Names from code are kept. Parameters and titles often quote the case, so they are hashed."""
    prefix = f"{group}::" if _CODE_PATH.fullmatch(group) else ""
    found = _FUNCTION.fullmatch(name)
    if not found:
        return prefix + hashed_key(full_name)
    if found["arguments"] or (group and not prefix):
        return f"{prefix}{found['function']}[{hashed_key(full_name)}]"
    return full_name


def _titles(test: Test, name: str) -> Iterator[str]:
    """The test's own title, and then those of the `describe` blocks around it. Any of them may be a case's key."""
    yield from reversed(re.split(" [>\u203a] ", name))
    if test.is_known_by_title:
        if test.suite.names:
            yield name.removeprefix(f"{test.suite.names[-1]} ")
        if test.classname == test.name:
            # jest joins titles with bare spaces. A number at either end is more likely part of a sentence than a key.
            words = name.split(" ")
            sizes = range(min(len(words) - 1, _MOST_WORDS_IN_A_KEY), 0, -1)
            ends = [*(words[-size:] for size in sizes), *(words[:size] for size in sizes)]
            yield from (end for end in map(" ".join, ends) if not end.isdecimal())
        yield from reversed(test.suite.names)


def told_apart(tests: Sequence[Test], cases: Sequence[LoggedCase]) -> tuple[list[LoggedCase], int]:
    """Gives a case of its own to each of the tests that share a title but stand in different suites or files.

    Also counts those that only their order in the report tells apart.
    """
    places: defaultdict[object, dict[tuple[Suite, str], list[int]]] = defaultdict(dict)
    for number, (test, case) in enumerate(zip(tests, cases, strict=True)):
        if test.is_known_by_title and not test.case_key:
            places[case.identity].setdefault((test.suite, test.file), []).append(number)

    apart, by_order = list(cases), 0
    for sharing in (sharing for sharing in places.values() if len(sharing) > 1):
        uses: Counter[str] = Counter()
        for (_, file), numbers in sharing.items():
            # Node writes a file's whole path, which differs from machine to machine.
            file = re.sub(r"^(/|\w:).*[/\\]", "", file)
            place = " > ".join(filter(None, (file, *tests[numbers[0]].suite.names)))
            uses[place] += 1
            by_order += uses[place] > 1
            case = cases[numbers[0]]
            full_name = f"{place}{f' ({uses[place]})' if uses[place] > 1 else ''}: {case.input}"
            key = f"{case.key}[{hashed_key(full_name)}]"
            for number in numbers:
                apart[number] = replace(case, identity=key, label=key, key=key, input=full_name)
    return apart, by_order
