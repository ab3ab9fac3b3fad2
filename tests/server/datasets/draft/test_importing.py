import json

from tests.support.tenants import case

MANY = [case(f"k{index:04}") for index in range(1200)]


def test_a_fault_in_a_late_batch_undoes_the_earlier_ones(api):
    api = api.with_dataset()
    assert "Line 1201: case_key 'k0003'" in api.refusal("dataset_cases_import", lines=[*MANY, MANY[3]]).message
    assert "Line 1201" in api.refusal("dataset_cases_import", lines=[*MANY, {"case_key": "x"}]).message
    assert api.rows("dataset_cases") == []


def test_every_bad_line_is_reported(api):
    body = b"\n".join([b"[]", json.dumps(case("a")).encode(), b"", b"{", json.dumps(case("b", "dev")).encode()])
    problems = api.with_dataset().refusal("dataset_cases_import", lines=body).message.splitlines()
    assert [problem[:6] for problem in problems] == ["Line 1", "Line 4", "Line 5"]


def test_sync_keeps_redacted_keys_and_a_dry_run_changes_nothing(api):
    api = api.with_dataset([case("gone"), case("kept"), case("test", "test")])
    lines = [case("kept", expected=1), case("new"), {"case_key": "test", "split": "test", "redacted_held_out": True}]
    counts = {"created": 1, "updated": 1, "unchanged": 0, "deactivated": 1, "skipped": 1}
    before = api.rows("dataset_cases")
    assert api.record("dataset_cases_import", lines=lines, sync=True, dry_run=True) == counts
    assert api.rows("dataset_cases") == before
    assert api.record("dataset_cases_import", lines=lines, sync=True) == counts
    assert [row["case_key"] for row in api.rows("dataset_cases")] == ["kept", "new", "test"]


def test_an_empty_file_never_empties_the_draft(api):
    api = api.with_dataset([case("a")])
    assert api.refusal("dataset_cases_import", lines=b"\n", sync=True).code == "InvalidArgument"


def test_split_if_new_moves_no_case(api):
    api = api.with_dataset([case("old", "test")])
    lines = [{"case_key": key, "split_if_new": "train", "input": key, "expected": 1} for key in ("old", "new")]
    api.call("dataset_cases_import", lines=lines, overwrite=True)
    assert {row["case_key"]: row["split"] for row in api.rows("dataset_cases")} == {"old": "test", "new": "train"}


def test_an_export_imports_to_the_same_hash(api):
    source = api.with_dataset([*MANY, case("é", "test", tags=["b", "a"], metadata={"n": 1.0})])
    version = source.publish()
    source.call("dataset_reveal", version=1)
    assert source.call("dataset_cases_export", version=1, redact=True)[-1]["redacted_held_out"]
    copy = source.with_dataset(source.call("dataset_cases_export", version=1))
    assert copy.publish()["content_hash"] == version["content_hash"]


def test_a_byte_order_mark_before_an_empty_line_is_ignored(org):
    body = b'\xef\xbb\xbf\r\n{"case_key": "a", "split": "train", "input": 1}\r\n'
    assert org.user().with_dataset().record("dataset_cases_import", lines=body)["created"] == 1


def test_a_redacted_row_of_the_draft_is_skipped_though_it_says_whether_it_is_active(api):
    api = api.with_dataset([case("held", "test")])
    rows = api.rows("dataset_cases", fields=["split", "tags", "active"])
    assert rows[0]["active"]
    assert api.record("dataset_cases_import", lines=rows, sync=True)["skipped"] == 1


def test_an_import_refuses_a_draft_that_changed_since_it_was_reviewed(api):
    api = api.with_dataset([case("a")])
    for change in (case("a", expected=1), case("b", active=False), case("b", active=False, expected=1)):
        stale = {"expected_draft_revision": api.record("dataset_get")["draft_revision"]}
        api.call("dataset_cases_upsert", cases=[change], overwrite=True)
        assert api.refusal("dataset_cases_import", lines=[case("b")], sync=True, **stale).code == "Aborted"
    current = {"expected_draft_revision": api.record("dataset_get")["draft_revision"]}
    assert api.record("dataset_cases_import", lines=[case("b")], sync=True, **current)["updated"] == 1
