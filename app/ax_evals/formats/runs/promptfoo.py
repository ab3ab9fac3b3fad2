"""promptfoo output: one run for each provider and prompt. Repeats of a test are its trials."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from ax_evals.formats.cases.columns import EXPECTED_NAMES
from ax_evals.formats.keys import quotes_content
from ax_evals.formats.runs.logs import Json, LoggedCase, LoggedRun, Sample, instant, present, shaped_as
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
    return isinstance(results, list) and any(isinstance(row, dict) and "success" in row for row in results[:1])


def is_promptfoo_row(row: Any) -> bool:
    return isinstance(row, dict) and "testIdx" in row and "promptIdx" in row


def read_promptfoo(source: str, document: Json) -> list[LoggedRun]:
    with shaped_as(KIND, source):
        summary = document["results"] if isinstance(document["results"], dict) else document
        columns: dict[int, list[Json]] = defaultdict(list)
        for row in sorted(_numbered(summary["results"]), key=lambda row: (int(row["promptIdx"]), int(row["testIdx"]))):
            columns[row["promptIdx"]].append(row)
        prompt_labels = {row["prompt"].get("label", "") for rows in columns.values() for row in rows}
        listed = summary.get("prompts") or ((summary.get("table") or {}).get("head") or {}).get("prompts") or ()
        templates = [*prompt_labels, *(prompt.get("raw", "") for prompt in listed)]
        tags = (tag for template in templates for tag in _TEMPLATE_TAG.findall(template))
        prompted = {name for tag in tags for name in _VARIABLE.findall(tag)} or _quoted_variables(summary["results"])
        # A prompt's default label is its text, and the config holds the answers. Only a label given by hand is copied.
        prompts = (document.get("config") or {}).get("prompts")
        labels = {p.get("label") for p in prompts if isinstance(p, dict)} if isinstance(prompts, list) else set()
        version = (document.get("metadata") or {}).get("promptfooVersion")

        runs = []
        for rows in columns.values():
            provider, prompt = rows[0]["provider"], rows[0]["prompt"].get("label", "")
            provider = provider.get("label") or _URL_SECRETS.sub("", provider["id"])
            prompt = prompt if prompt in labels else sha256(canon(prompt)).hexdigest()[:8]
            runs.append(
                LoggedRun(
                    label=f"{provider}-{prompt}" if len(prompt_labels) > 1 else provider,
                    metadata=present(harness="promptfoo", harness_version=version, provider=provider, prompt=prompt),
                    samples=list(_samples(rows, prompted)).copy,
                    started_at=instant(summary.get("timestamp")),
                    finished_at=instant(summary.get("timestamp"), (summary.get("stats") or {}).get("durationMs") or 0),
                )
            )
        return runs


def _numbered(rows: list[Json]) -> list[Json]:
    """Before version 3 of the format, a row names neither its test nor its column."""
    columns: dict[bytes, int] = {}
    tests: Counter[int] = Counter()
    checks: dict[bytes, list[Json]] = {}
    old = [row for row in rows if "testCase" not in row]
    for row in old:
        row["prompt"].setdefault("label", row["prompt"].get("display", ""))
        column = columns.setdefault(canon([row["provider"], row["prompt"]["label"]]), len(columns))
        components = (row.get("gradingResult") or {}).get("componentResults") or ()
        asserted = [component["assertion"] for component in components if component.get("assertion")]
        row |= {"promptIdx": column, "testIdx": tests[column], "testCase": {"vars": row["vars"], "assert": asserted}}
        tests[column] += 1
        if asserted:
            checks[canon(row["vars"])] = asserted
    for row in old:  # A row that ended in an error was never graded, but it is the same test.
        row["testCase"]["assert"] = row["testCase"]["assert"] or checks.get(canon(row["vars"]))
    return rows


def _quoted_variables(rows: list[Json]) -> set[str]:
    """With no template to read, a variable is part of the prompt if every rendered prompt holds it."""
    found = []
    for row in rows:
        text, quoted = str(row["prompt"].get("raw")), set()
        values = {name: str(value) for name, value in (row["testCase"].get("vars") or {}).items()}
        # The longest first, so that an answer is not found inside the passage that it comes from.
        for name in sorted(values, key=lambda name: -len(values[name])):
            if values[name] and values[name] in text:
                text = text.replace(values[name], "\0")
                quoted.add(name)
        found.append(quoted)
    return set.intersection(*found) if found else set()


def _samples(rows: list[Json], prompted: set[str]) -> Iterator[Sample]:
    cases = [_case(row, prompted) for row in rows]
    shared = _shared_score_names(rows) if len({case.identity for case in cases}) > 1 else set()
    trials: Counter[object] = Counter()
    for case, row in zip(cases, rows, strict=True):
        trials[case.identity] += 1
        yield case, {"trial": trials[case.identity], **_result(row, shared)}


def _case(row: Json, prompted: set[str]) -> LoggedCase:
    test = row["testCase"]
    variables, metadata = test.get("vars") or {}, test.get("metadata") or {}
    checks = [_check(assertion) for assertion in test.get("assert") or ()]
    answers = [name for name in variables if name.lower() in EXPECTED_NAMES and name not in prompted]
    given = {name: value for name, value in variables.items() if name not in (*answers, "case_key")}
    in_prompt = {name: value for name, value in given.items() if name in prompted} or given
    keys = [variables.get("case_key"), metadata.get("case_key"), metadata.get("id")]
    key = next((str(key) for key in keys if key is not None), None)
    aliases = [key, variables.get("id"), test.get("description")]
    expected = variables[answers[0]] if answers else _asserted_answer(checks, variables)
    shown_key = None if key and quotes_content(key, given, expected, [check.get("value") for check in checks]) else key
    return LoggedCase(
        identity=canon([key, variables, checks, test.get("description")]),
        label=f"test {int(row['testIdx']) + 1}" + (f" ({shown_key})" if shown_key else ""),
        key=shown_key,
        aliases=[str(alias) for alias in aliases if alias is not None],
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


def _shared_score_names(rows: list[Json]) -> set[str]:
    """The named scores of every graded test. Any other name may have been made from one case's content."""
    names = [set(row.get("namedScores") or ()) for row in rows if row.get("gradingResult")]
    return set.intersection(*names) if len(names) > 1 else set()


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
