import gzip
import json

import pytest

from ax_evals.client.run_import.plan import plan_runs
from ax_evals.errors import InvalidArgument
from tests.support.logs import inspect_log, inspect_sample, write_inspect_archive, write_json

ROWS = [{"case_key": "007", "status": "passed", "output": {"n": 2**70}}, {"case_key": "é", "status": "failed"}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read(path):
    [plan] = plan_runs([path], None, {})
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
    ],
    ids=["clean", "bom", "crlf and empty lines", "letter case", "gzip", "array"],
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
        (LINES.encode("utf-16"), "not UTF-8"),
        (LINES.encode() + b'{"case_key": "c", "sta', "line 3 is not valid JSON"),
        (LINES.encode() + b'{"case_key": "c", "status": "passed", "output": NaN}', "c cannot be written as JSON"),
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
        (b'{"results": {"version": 2, "results": []}}', "old output format"),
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
