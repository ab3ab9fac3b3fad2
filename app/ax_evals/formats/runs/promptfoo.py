"""promptfoo output: one run for each provider and prompt. Repeats of a test are its trials."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any

from ax_evals.formats.cases.columns import EXPECTED_NAMES
from ax_evals.formats.keys import input_digest, quotes_content
from ax_evals.formats.runs.logs import Json, LoggedCase, LoggedRun, Sample, instant, present, shaped_as
from ax_evals.formats.runs.spool import Spool
from ax_evals.hashing import canon

KIND = "promptfoo output"

_ERRORED = 2  # In `failureReason`. `error` cannot tell, since it is also set on a plain failure.
_TEMPLATE_TAG = re.compile(r"\{[{%]([^{}]*)[%}]\}")
_VARIABLE = re.compile(r"""(?<![\w.'"])[^\W\d]\w*""")
_ONE_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_URL_SECRETS = re.compile(r"(?<=://)[^/]*@|[?#].*", re.DOTALL)


def is_promptfoo_output(document: Json) -> bool:
    """The command line wraps the summary in `results`. The library's `evaluate` returns it bare."""
    results = document.get("results")
    if isinstance(results, dict):
        return "results" in results
    return isinstance(results, Spool) and isinstance(first := next(iter(results), None), dict) and "success" in first


def is_promptfoo_row(row: Any) -> bool:
    return isinstance(row, dict) and "testIdx" in row and "promptIdx" in row


def read_promptfoo(source: str, document: Json) -> list[LoggedRun]:
    with shaped_as(KIND, source):
        summary = document["results"] if isinstance(document["results"], dict) else document
        rows = _Rows(summary["results"])
        listed = summary.get("prompts") or ((summary.get("table") or {}).get("head") or {}).get("prompts") or ()
        templates = [*rows.prompt_labels, *(prompt.get("raw", "") for prompt in listed)]
        tags = (tag for template in templates for tag in _TEMPLATE_TAG.findall(template))
        prompted = {name for tag in tags for name in _VARIABLE.findall(tag)} or _quoted_variables(rows)
        # A prompt's default label is its text, and the config holds the answers. Only a label given by hand is copied.
        prompts = (document.get("config") or {}).get("prompts")
        labels = {p.get("label") for p in prompts if isinstance(p, dict)} if isinstance(prompts, list) else set()
        version = (document.get("metadata") or {}).get("promptfooVersion")

        runs = []
        for _, column in sorted(rows.columns.items()):
            first = next(rows.of(column))
            provider, prompt = first["provider"], first["prompt"].get("label", "")
            provider = provider.get("label") or _URL_SECRETS.sub("", provider["id"])
            prompt = prompt if prompt in labels else sha256(canon(prompt)).hexdigest()[:8]
            runs.append(
                LoggedRun(
                    label=f"{provider}-{prompt}" if len(rows.prompt_labels) > 1 else provider,
                    metadata=present(harness="promptfoo", harness_version=version, provider=provider, prompt=prompt),
                    samples=partial(_samples, source, rows, column, prompted),
                    started_at=instant(summary.get("timestamp")),
                    finished_at=instant(summary.get("timestamp"), (summary.get("stats") or {}).get("durationMs") or 0),
                )
            )
        return runs


@dataclass
class _Column:
    tests: list[tuple[int, int]] = field(default_factory=list)  # Each row's test, and its place in the spool.
    graded: int = 0
    # The named scores of every graded test. Any other name may have been made from one case's content.
    score_names: set[str] = field(default_factory=set)


class _Rows:
    """The spooled rows by column. Before version 3 of the format, a row names neither its test nor its column."""

    def __init__(self, spool: Spool) -> None:
        self.columns: defaultdict[int, _Column] = defaultdict(_Column)
        self.prompt_labels: set[str] = set()
        self._spool = spool
        self._old_columns: dict[bytes, int] = {}
        self._old_graded: dict[bytes, int] = {}  # By a test's variables, the place of a row that has its assertions.
        for place, row in enumerate(spool):
            self._index(place, row)

    def of(self, column: _Column) -> Iterator[Json]:
        for test, place in sorted(column.tests):
            row = self._spool[place]
            if "testCase" not in row:
                # A row that ended in an error was never graded, but it is the same test.
                graded = self._old_graded.get(input_digest(row["vars"]))
                checks = _old_checks(row) or (None if graded is None else _old_checks(self._spool[graded]))
                row |= {"testIdx": test, "testCase": {"vars": row["vars"], "assert": checks}}
                row["prompt"]["label"] = _old_label(row)
            yield row

    def _index(self, place: int, row: Json) -> None:
        if "testCase" in row:
            label, column = row["prompt"].get("label", ""), self.columns[int(row["promptIdx"])]
            column.tests.append((int(row["testIdx"]), place))
        else:
            label = _old_label(row)
            number = self._old_columns.setdefault(canon([row["provider"], label]), len(self._old_columns))
            column = self.columns[number]
            column.tests.append((len(column.tests), place))
            if _old_checks(row):
                self._old_graded[input_digest(row["vars"])] = place
        self._spool.count_names(*_names(row.get("testCase", row))[1])
        self.prompt_labels.add(label)
        if row.get("gradingResult"):
            names = set(row.get("namedScores") or ())
            column.score_names = column.score_names & names if column.graded else names
            column.graded += 1


def _old_label(row: Json) -> Any:
    return row["prompt"].get("label", row["prompt"].get("display", ""))


def _old_checks(row: Json) -> list[Json]:
    components = (row.get("gradingResult") or {}).get("componentResults") or ()
    return [component["assertion"] for component in components if component.get("assertion")]


def _quoted_variables(rows: _Rows) -> set[str]:
    """With no template to read, a variable is part of the prompt if every rendered prompt holds it."""
    found: set[str] | None = None
    for row in (row for column in rows.columns.values() for row in rows.of(column)):
        text, quoted = str(row["prompt"].get("raw")), set()
        values = {name: str(value) for name, value in (row["testCase"].get("vars") or {}).items()}
        # The longest first, so that an answer is not found inside the passage that it comes from.
        for name in sorted(values, key=lambda name: -len(values[name])):
            if values[name] and values[name] in text:
                text = text.replace(values[name], "\0")
                quoted.add(name)
        found = quoted if found is None else found & quoted
    return found or set()


def _samples(source: str, rows: _Rows, column: _Column, prompted: set[str]) -> Iterator[Sample]:
    with shaped_as(KIND, source):
        identities = (_case(row, prompted).identity for row in rows.of(column))
        first = next(identities)
        shared = column.score_names if column.graded > 1 and any(each != first for each in identities) else set()
        trials: Counter[object] = Counter()
        for row in rows.of(column):
            case = _case(row, prompted)
            trials[case.identity] += 1
            yield case, {"trial": trials[case.identity], **_result(row, shared)}


def _names(test: Json) -> tuple[str | None, list[str]]:
    """A test's own key, and every key that it may have in a dataset."""
    variables, metadata = test.get("vars") or {}, test.get("metadata") or {}
    keys = [variables.get("case_key"), metadata.get("case_key"), metadata.get("id")]
    key = next((str(key) for key in keys if key is not None), None)
    return key, [str(alias) for alias in (key, variables.get("id"), test.get("description")) if alias is not None]


def _case(row: Json, prompted: set[str]) -> LoggedCase:
    test = row["testCase"]
    variables, metadata = test.get("vars") or {}, test.get("metadata") or {}
    checks = [_check(assertion) for assertion in test.get("assert") or ()]
    answers = [name for name in variables if name.lower() in EXPECTED_NAMES and name not in prompted]
    given = {name: value for name, value in variables.items() if name not in (*answers, "case_key")}
    in_prompt = {name: value for name, value in given.items() if name in prompted} or given
    key, aliases = _names(test)
    expected = variables[answers[0]] if answers else _asserted_answer(checks, variables)
    shown_key = None if key and quotes_content(key, given, expected, [check.get("value") for check in checks]) else key
    return LoggedCase(
        identity=input_digest([key, variables, checks, test.get("description")]),
        label=f"test {int(row['testIdx']) + 1}" + (f" ({shown_key})" if shown_key else ""),
        key=shown_key,
        aliases=aliases,
        input=given,
        input_forms=[given, variables, in_prompt, *(in_prompt.values() if len(in_prompt) == 1 else ())],
        expected=expected,
        metadata=metadata | present(description=test.get("description"), assertions=checks or None),
    )


def _check(assertion: Json) -> Json:
    """What an assertion demands, without its provider's settings, which may hold API keys."""
    inner = [_check(item) for item in assertion.get("assert") or ()]
    return present(**{name: assertion.get(name) for name in ("type", "value", "threshold")}, all=inner or None)


def _asserted_answer(checks: list[Json], variables: Json) -> Any:
    values = [check.get("value") for check in checks if check.get("type") == "equals"]
    if len(values) != 1:
        return None
    if not isinstance(values[0], str) or not ("{{" in values[0] or values[0].startswith("file://")):
        return values[0]
    named = _ONE_VARIABLE.fullmatch(values[0])
    return variables.get(named[1]) if named else None


def _grader(assertion: Json) -> str:
    metric = assertion.get("metric")
    return metric if isinstance(metric, str) and metric and "{" not in metric else assertion["type"]


def _result(row: Json, shared_names: set[str]) -> Json:
    grading, response = row.get("gradingResult") or {}, row.get("response") or {}
    errored = row.get("failureReason") == _ERRORED or (not grading and bool(row.get("error")))
    # The members of an assertion set are listed again beside it.
    components = [component for component in grading.get("componentResults") or () if component.get("assertion")]
    assertions = [
        present(
            grader=_grader(component["assertion"]),
            passed=component.get("pass"),
            score=component.get("score"),
            message=component.get("reason"),
            expected=component["assertion"].get("value"),
        )
        for component in components
    ]
    by_grader = defaultdict(list)
    for assertion in assertions:
        if "score" in assertion:
            by_grader[assertion["grader"]].append(assertion["score"])
    scores = {grader: sum(values) / len(values) for grader, values in by_grader.items()}
    named = {name: score for name, score in (row.get("namedScores") or {}).items() if score is not None}
    declared = {assertion.get("metric") for assertion in row["testCase"].get("assert") or ()}
    scores |= {name: score for name, score in named.items() if name in shared_names or name in declared}

    events = [{"type": "message", "name": "user", "data": {"role": "user", "content": row["prompt"].get("raw")}}]
    if "output" in response:
        reply = {"role": "assistant", "content": response["output"]}
        events.append({"type": "message", "name": "assistant", "data": reply})
    if others := {name: score for name, score in named.items() if name not in scores}:
        events.append({"type": "named_scores", "data": others})

    usage = response.get("tokenUsage") or {}
    return present(
        status="error" if errored else "passed" if row["success"] else "failed",
        scores={} if errored else present(score=row.get("score")) | scores,
        output=response.get("output"),
        error=row.get("error") if errored else None,
        # For a cached reply the row times the cache. Newer releases keep the first call's time in the reply.
        latency_ms=(response if response.get("cached") else row).get("latencyMs"),
        cost_usd=row.get("cost") or None,  # promptfoo writes 0 for a model whose price it does not know.
        tokens=present(input=usage.get("prompt"), output=usage.get("completion"), total=usage.get("total")) or None,
        assertions=assertions,
        events=events,
    )
