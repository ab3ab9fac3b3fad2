import gzip
import json
import resource
import subprocess
import sys
import tracemalloc

import pytest

from ax_evals.client.run_import.plan import plan_runs
from ax_evals.errors import InvalidArgument
from ax_evals.formats import json_scanner
from ax_evals.formats.runs import json_logs, junit_xml
from ax_evals.formats.runs.logs import LogOptions
from ax_evals.formats.runs.read import read_log
from tests.support.logs import (
    inspect_log,
    inspect_sample,
    promptfoo_output,
    promptfoo_row,
    write_inspect_archive,
    write_json,
)

ROWS = [{"case_key": "007", "status": "passed", "output": {"n": 2**70}}, {"case_key": "é", "status": "failed"}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read(path):
    [plan] = plan_runs([path], None, {}, LogOptions())
    return [{"case_key": case.key, **result} for case, result in plan.log.samples()]


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.encode("utf-8-sig"),
        ("\n" + LINES.replace("\n", "\r\n\r\n")).encode(),
        LINES.replace("passed", "PASSED").replace("status", "Status").encode(),
        gzip.compress(LINES.encode(), mtime=0),
        json.dumps(ROWS, indent=1).encode(),
        LINES.encode("utf-16"),
    ],
    ids=["clean", "bom", "crlf and empty lines", "letter case", "gzip", "array", "utf-16"],
)
def test_results_as_people_save_them(tmp_path, content):
    (tmp_path / "misnamed.xml").write_bytes(content)
    assert read(tmp_path / "misnamed.xml") == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"id,status\n", "is not a log"),
        (b'{"question": "q"}', "is not a log"),
        (LINES.encode("cp1252"), "not UTF-8"),
        (LINES.encode() + b'{"case_key": "c", "sta', "line 3 is not valid JSON"),
        (LINES.encode() + b'{"case_key": "c", "status": "passed", "scores": {"a": Infinity}}', "line 3: scores.a"),
        (b"[" * 100_000, "not valid JSON"),
        (b"PK\x03\x04 cut short", "damaged or unfinished"),
        (b"<html/>", "not a JUnit report"),
        (b"<testsuite><testcase", "cannot be read as XML"),
        (b'<!DOCTYPE t [<!ENTITY a "b">]><testsuite>&a;</testsuite>', "declares entities"),
        (b"<testsuite><testcase/></testsuite>", "test 1 lacks the field 'name'"),
        (b"<testsuites/>", "holds no results"),
        (json.dumps(inspect_log([])).encode(), "holds no results"),
        (json.dumps(inspect_log([{"id": 1}])).encode(), "sample 1 lacks the field 'input'"),
        (json.dumps(inspect_log([inspect_sample(1, "q")] * 2)).encode(), "has trial 1 twice"),
        (b'{"results": {"version": 2, "results": []}}', "holds no results"),
        (json.dumps(ROWS).encode() * 2, "more follows the end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(InvalidArgument, match=message):
        read(tmp_path / "log")


def test_every_bad_row_is_named(tmp_path):
    bad = [{"case_key": "a", "status": "ok"}, {"case_key": "b", "status": "passed", "score": 1}, ROWS[0]]
    (tmp_path / "log").write_text(LINES + "\n".join(map(json.dumps, bad)))
    with pytest.raises(InvalidArgument, match=r"line 3: .*status.*\nline 4: unknown field score.*\nline 5: 007 has"):
        read(tmp_path / "log")


def test_what_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("AX_MAX_IMPORT_BYTES", "50000")
    packed = write_inspect_archive(tmp_path / "log.eval", inspect_log([inspect_sample(1, "q" * 50_000)]))
    attached = inspect_sample(1, "q", store=["attachment://a"] * 100, attachments={"a": "x" * 1000})
    for path in (packed, write_json(tmp_path / "log.json", inspect_log([attached]))):
        with pytest.raises(InvalidArgument, match="AX_MAX_IMPORT_BYTES"):
            read(path)


@pytest.mark.parametrize("wrap", ["%s", "[%s]", '%s\n{"case_key": "b", "status": "failed"}'])
def test_nan_is_a_missing_value(tmp_path, wrap):
    row = '{"case_key": "a", "status": "passed", "scores": {"exact": 1, "f1": NaN}, "error": NaN, "latency_ms": NaN}'
    (tmp_path / "log").write_text(wrap % row)
    assert read(tmp_path / "log")[0] == {"case_key": "a", "status": "passed", "scores": {"exact": 1}}


def many_results():
    return [{"case_key": str(n), "status": "passed", "output": "x" * 20_000} for n in range(400)]


def many_samples():
    return inspect_log([inspect_sample(n, "q", store="x" * 10_000) for n in range(400)]) | {
        "reductions": many_results()
    }


def many_promptfoo_rows():
    tests = [{"vars": {"question": f"{n} {'x' * 10_000}"}} for n in range(400)]
    return promptfoo_output([promptfoo_row(n, test["vars"]) for n, test in enumerate(tests)], tests=tests)


def many_junit_tests():
    said = f"<system-out>{'x' * 20_000}</system-out>"
    return junit_report(f'<testcase name="t{n}">{said}</testcase>{said}' for n in range(400))


def junit_report(parts):
    return f"<testsuite>{''.join(parts)}</testsuite>"


def write(path, document):
    path.write_text(document if isinstance(document, str) else json.dumps(document), encoding="utf-8")
    return path


@pytest.mark.parametrize("document", [many_results, many_samples, many_promptfoo_rows, many_junit_tests])
def test_a_large_document_is_never_held_whole(tmp_path, document):
    path = write(tmp_path / "log", document())
    tracemalloc.start()
    try:
        [run] = read_log(path)
        count = sum(1 for _ in run.samples())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 400
    assert peak < path.stat().st_size / 3


@pytest.mark.parametrize("window", range(1, 12))
def test_where_the_window_ends_changes_nothing(tmp_path, monkeypatch, window):
    rows = [
        {"case_key": str(n), "status": "passed", "output": [-1.5e-7, "😀" * n, True, None, 10**n]} for n in range(20)
    ]
    monkeypatch.setattr(json_scanner, "_READ_AHEAD", window)
    assert read(write_json(tmp_path / "log.json", rows)) == rows


def test_one_endless_value_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(json_logs, "LONGEST_VALUE", 1000)
    endless = json.dumps(ROWS[0] | {"output": [1] * 1000})
    for text in (f"[{endless}]", endless, LINES + endless):
        (tmp_path / "log").write_text(text)
        with pytest.raises(InvalidArgument, match="too long, past 1,000 characters"):
            read(tmp_path / "log")


def named_tests(names):
    return junit_report(f'<testcase name="{name}"/>' for name in names)


def described_rows(names):
    return promptfoo_output([promptfoo_row(n, {}, testCase={"description": name}) for n, name in enumerate(names)])


@pytest.mark.parametrize("document", [named_tests, described_rows])
@pytest.mark.parametrize(
    ("under", "over", "message"),
    [
        ("abc", "abcd", "3 results"),
        (["a" * 300, "b" * 300], ["a" * 300, "b" * 301], "600 bytes of test names"),
        (["é" * 150], ["é" * 151], "600 bytes of test names"),
    ],
    ids=["results", "names", "wide names"],
)
def test_what_stays_in_memory_is_limited(tmp_path, monkeypatch, document, under, over, message):
    monkeypatch.setenv("AX_MAX_LOG_RESULTS", "3")
    assert len(read(write(tmp_path / "log", document(under)))) == len(under)
    with pytest.raises(InvalidArgument, match=f"more than {message}.*AX_MAX_LOG_RESULTS"):
        read(write(tmp_path / "log", document(over)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<testsuite/>" * 300, "more than 300 suites"),
        ("<testsuite>" * 250 + "</testsuite>" * 250, "nested more than 200 deep"),
        (f'<testcase name="a"/><testcase name="b">{"x" * 1200}</testcase>', "test 2 is too long"),
        (f'<testcase name="{"x" * 1200}"/>', "test 1 is too long"),
    ],
    ids=["suites", "depth", "text", "attribute"],
)
def test_a_report_that_would_fill_memory_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setenv("AX_MAX_LOG_RESULTS", "300")
    monkeypatch.setattr(junit_xml, "LONGEST_VALUE", 1000)
    monkeypatch.setattr(junit_xml, "_CHUNK", 100)
    passed_over = f"<system-out>{'x' * 5000}</system-out>"
    assert len(read(write(tmp_path / "log", junit_report([passed_over, '<testcase name="a"/>'])))) == 1
    with pytest.raises(InvalidArgument, match=message):
        read(write(tmp_path / "log", junit_report([content])))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap")
def test_running_out_of_memory_is_a_refusal(tmp_path):
    path = write(tmp_path / "log", '{"results": [{"success": true, "response": [%s{}]}]}' % ("{}," * 5_000_000))
    script = (
        "import pathlib, sys; from ax_evals.client.run_import.plan import LogOptions, plan_runs; "
        "plan_runs([pathlib.Path(sys.argv[1])], None, {}, LogOptions())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28)),
        capture_output=True,
        text=True,
    )
    assert "not enough memory" in done.stderr.splitlines()[-1]
