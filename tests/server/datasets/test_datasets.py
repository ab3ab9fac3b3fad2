import json

from tests.support.tenants import case


def update(api, **values):
    return api.record("dataset_update", expected_updated_at=api.record("dataset_get")["updated_at"], values=values)


def test_an_update_changes_only_what_it_names(api):
    api = api.with_dataset()
    first = update(api, description="Refunds", metadata={"z": 1.0, "a": 2**70, "nul": "\0"})
    second = update(api, name="renamed")
    assert json.dumps(second["metadata"]) == json.dumps({"z": 1.0, "a": 2**70, "nul": "\0"})
    assert second["description"] == "Refunds"
    assert second["updated_at"] > first["updated_at"]
    assert update(api, description=None)["description"] is None


def test_a_stale_update_is_told_the_current_time(api):
    api = api.with_dataset()
    stale = api.record("dataset_get")["updated_at"]
    current = update(api, description="x")["updated_at"]
    refused = api.refusal("dataset_update", expected_updated_at=stale, values={"description": "y"})
    assert refused.code == "Aborted"
    assert current in refused.message


def test_counts_follow_the_active_cases_and_leave_updated_at_alone(api):
    api = api.with_dataset()
    before = api.record("dataset_get")
    api.call("dataset_cases_upsert", cases=[case("a"), case("b", "test"), case("c", "test", active=False)])
    api.call("dataset_cases_upsert", cases=[case("a", "validation")], overwrite=True)
    after = api.record("dataset_get")
    assert after["case_counts"] == {"train": 0, "validation": 1, "test": 1}
    assert after["updated_at"] == before["updated_at"]


def test_an_archived_draft_is_read_only(api):
    api = api.with_dataset([case("a")])
    update(api, archived=True)
    assert api.refusal("dataset_case_create", values=case("b")).code == "FailedPrecondition"
    assert api.refusal("dataset_publish", values={"version": 1}).code == "FailedPrecondition"
    update(api, archived=False)
    assert api.publish()["case_counts"]["train"] == 1


def test_only_an_unpublished_dataset_can_be_deleted(api):
    published, draft = api.with_dataset([case("a")], publish=True), api.with_dataset([case("a", "test")])
    assert published.refusal("dataset_delete").code == "FailedPrecondition"
    assert draft.record("dataset_delete")["deleted"]
    assert draft.refusal("dataset_get").code == "NotFound"
