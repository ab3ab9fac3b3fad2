import pytest

from tests.support.logs import ax_at
from tests.support.tenants import BLIND_SCOPES, DEFAULT_SCOPES, case

PUBLISHED = [
    case("open"),
    case("pulled-in", "validation"),
    *(case(key, "test", tags=["hard"], metadata={"n": 1}) for key in ("dropped", "eased", "kept", "moved")),
]
SPOILING = [
    case("open", expected="better"),
    case("new-open"),
    case("new-test", "test"),
    case("pulled-in", "test"),
    case("dropped", "test", active=False, metadata={}),
    case("eased", "test", input="easy", metadata={}),
    case("moved", input="easy", metadata={}),
]


@pytest.fixture
def person(api):
    api = api.with_dataset(PUBLISHED, publish=True)
    api.run([{"case_key": "kept", "status": "passed"}])
    return api


@pytest.fixture
def blind(org, person):
    blind = org.user(scopes=BLIND_SCOPES).at(**person.ids)
    blind.call("dataset_cases_upsert", cases=SPOILING, overwrite=True, allow_split_change=True)
    return blind


def changes(api, since=1):
    return {row["case_key"]: row["change"] for row in api.rows("dataset_diff", from_version=since)}


def test_restoring_the_test_cases_keeps_other_edits_and_lets_the_blind_publish_again(org, person, blind):
    assert "dataset_draft_restore" in person.refusal("dataset_publish", values={"version": 2}).message
    assert person.call("dataset_diff", from_version=1)["blind_test_edit"]
    assert person.record("dataset_draft_restore", version=1, test_only=True) == {"restored": 4, "deactivated": 1}

    assert changes(person) == {"open": "changed", "new-open": "added"}
    assert "blind_test_edit" not in person.call("dataset_diff", from_version=1)
    assert [row["redacted_held_out"] for row in person.rows("dataset_cases", split="test")] == [True] * 4
    second = blind.publish()
    first = person.record("dataset_version_find", version=1)
    assert (second["split_hashes"]["test"], second["test_run_count"]) == (first["split_hashes"]["test"], 1)
    assert person.rows("dataset_reveals") == []
    (audited,) = org.user("admin", ["org:admin"]).rows("audit_list", action="draft_restored")
    assert audited["user_id"] == person.user_id
    assert audited["details"].items() >= {"version": 1, "test_only": True, "restored": 4, "deactivated": 1}.items()


def test_an_old_version_is_restored_whole_with_its_content(person, blind):
    first = person.record("dataset_version_find")
    reviewed = person.record("dataset_get")["draft_revision"]
    person.call("dataset_publish", values={"version": 2}, expected_draft_revision=reviewed)
    assert person.record("dataset_draft_restore", version=1) == {"restored": 5, "deactivated": 2}
    assert person.record("dataset_draft_restore", version=1) == {"restored": 0, "deactivated": 0}
    assert person.record("dataset_get")["case_counts"] == first["case_counts"]
    (eased,) = person.rows("dataset_cases", case_key="eased")
    edit = {"id": eased["id"], "expected_updated_at": eased["updated_at"], "values": {"input": 1, "expected": 1}}
    assert "metadata" in person.refusal("dataset_case_update", **edit).message

    assert person.publish()["content_hash"] == first["content_hash"]
    exported = person.revealing(3).call("dataset_cases_export", version=3)
    assert exported == person.revealing(1).call("dataset_cases_export", version=1)
    assert [row["case_key"] for row in person.rows("dataset_cases", query="question eased")] == ["eased"]
    assert changes(person, 2).keys() == {row["case_key"] for row in SPOILING}


def test_restoring_brings_no_erased_content_back(org, person, blind):
    admin = org.user("admin", [*DEFAULT_SCOPES, "org:admin"]).at(**person.ids)
    admin.call("dataset_cases_erase", case_keys=["open"], reason="Asked for")
    person.call("dataset_draft_restore", version=1)
    (row,) = person.rows("dataset_cases", case_key="open")
    assert (row["erased"], row.get("input"), changes(person)) == (True, None, {})


def test_a_refused_restore_changes_nothing(person, blind):
    before, stale = changes(person), person.record("dataset_get")["draft_revision"] - 1
    person.call("dataset_version_register", values={"version": 2})
    refusals = [
        blind.refusal("dataset_draft_restore", version=1),
        person.refusal("dataset_draft_restore", version=1, expected_draft_revision=stale),
        person.refusal("dataset_draft_restore", version=2),
        person.refusal("dataset_draft_restore", version=3),
    ]
    assert [each.code for each in refusals] == ["PermissionDenied", "Aborted", "FailedPrecondition", "NotFound"]
    seen = person.record("dataset_get")["updated_at"]
    person.call("dataset_update", expected_updated_at=seen, values={"archived": True})
    assert "archived" in person.refusal("dataset_draft_restore", version=1).message
    assert changes(person) == before


def test_the_command_is_named_by_the_refusal_and_asks_first(person, blind):
    ax, where = ax_at(person), ("--dataset", person.ids["dataset_id"])
    assert "`ax datasets restore --test-only`" in ax("datasets", "publish", *where, status=2).err
    assert "ax datasets restore --test-only" in ax("datasets", "diff", *where).err
    assert "--yes" in ax("datasets", "restore", *where, status=2).err
    assert "heldout:reveal" in ax_at(blind)("datasets", "restore", *where, "--yes", status=2).err
    done = ax("datasets", "restore", *where, "--test-only", "--yes")
    assert "Restored 4 cases from version 1, and deactivated 1." in done.out
    assert ax("datasets", "restore", *where, "--yes", "--json").json == {"restored": 1, "deactivated": 1}
