from tests.support.tenants import case


def test_numbers_only_rise_and_are_never_reused(api):
    api = api.with_dataset()
    assert api.refusal("dataset_publish", values={"version": 1}).code == "FailedPrecondition"
    api.call("dataset_case_create", values=case("a"))
    version = api.record("dataset_publish", values={"version": 5, "notes": "First"})
    assert api.record("dataset_version_get", id=version["id"]) == version
    assert api.refusal("dataset_publish", values={"version": 5}).code == "AlreadyExists"
    assert api.refusal("dataset_publish", values={"version": 4}).code == "FailedPrecondition"
    api.call("dataset_version_register", values={"version": 2})
    assert [row["version"] for row in api.rows("dataset_versions", page_size=1)] == [5, 2]
    assert api.refusal("dataset_version_cases", version=2).code == "FailedPrecondition"
    assert api.refusal("dataset_version_cases", version=3).code == "NotFound"


def test_revealing_a_registered_version_opens_no_snapshot(api):
    api = api.with_dataset([case("t", "test")], publish=True)
    api.call("dataset_publish", values={"version": 3})
    api.call("dataset_version_register", values={"version": 2})
    api.call("dataset_reveal", version=2)
    assert api.rows("dataset_cases")[0]["redacted_held_out"]


def test_a_reveal_opens_one_version_of_shared_content(api):
    api = api.with_dataset([case("t", "test")], publish=True)
    api.publish()
    reveal = api.record("dataset_reveal", version=1, reason="Audit")
    assert api.record("dataset_reveal", version=1, reason="Again") == reveal
    assert api.rows("dataset_reveals") == [reveal]
    assert [api.rows("dataset_version_cases", version=n)[0]["redacted_held_out"] for n in (1, 2)] == [False, True]
    assert [(row["revealed"], row["reveal_count"]) for row in api.rows("dataset_versions")] == [(False, 0), (True, 1)]


def test_wear_follows_the_test_split_and_outlives_a_deleted_run(api):
    api = api.with_dataset([case("a"), case("t", "test")], publish=True)
    api.call("dataset_case_create", values=case("b"))
    api.publish()
    api.call("dataset_case_create", values=case("u", "test"))
    api.publish()
    runs = [api.run([{"case_key": "t", "status": "passed"}], version) for version in (1, 2, 3)]
    api.call("eval_run_delete", run_id=runs[0]["id"])
    assert [row["test_run_count"] for row in api.rows("dataset_versions")] == [3, 3, 3]


def test_publishing_refuses_a_draft_that_changed_since_it_was_reviewed(api):
    api = api.with_dataset([case("a"), case("b")], publish=True)
    changes = [case("c")], [case("a", tags=["new"])], [case("b", active=False)], [case("b")], [case("c", "test")]
    for cases in changes:
        reviewed = api.call("dataset_diff", from_version=1)["draft_revision"]
        api.call("dataset_cases_upsert", cases=cases, overwrite=True)
        refusal = api.refusal("dataset_publish", values={"version": 2}, expected_draft_revision=reviewed)
        assert refusal.code == "Aborted"
    reviewed = api.record("dataset_get")["draft_revision"]
    api.call("dataset_cases_upsert", cases=changes[-1], overwrite=True)
    api.call("dataset_cases_import", lines=[case("d")], dry_run=True)
    assert api.record("dataset_publish", values={"version": 2}, expected_draft_revision=reviewed)["version"] == 2


def test_a_reveal_reaches_a_test_case_published_eras_earlier_and_not_its_other_contents(api):
    api = api.with_dataset([case("held", "test", expected="old"), case("open")], publish=True)
    for number in range(2, 9):
        held = case("held", "test", expected="old" if number < 6 else "new", metadata={})
        api.call("dataset_cases_upsert", cases=[held, case("open", input=number)], overwrite=True)
        api.publish()

    def expected():
        return [api.rows("dataset_version_cases", version=number)[0].get("expected") for number in (1, 4, 8)]

    api.call("dataset_reveal", version=4)
    assert (expected(), api.rows("dataset_cases")[0]["redacted_held_out"]) == ([None, "old", None], True)
    api.call("dataset_reveal", version=8)
    assert (expected(), api.rows("dataset_cases")[0]["expected"]) == ([None, "old", "new"], "new")
