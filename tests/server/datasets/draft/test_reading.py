import json

import pytest

from tests.support.tenants import case


def keys(api, **filters):
    return [row["case_key"] for row in api.rows("dataset_cases", **filters)]


def edit(api, key, **values):
    (row,) = api.rows("dataset_cases", case_key=key, include_inactive=True)
    return api.record("dataset_case_update", id=row["id"], expected_updated_at=row["updated_at"], values=values)


@pytest.mark.parametrize(
    "value", [0, False, "", None, 1.0, 2**80, "\0", '{"a": 1}', {"z": [None, {"b": 1, "a": -0.0}]}]
)
def test_json_comes_back_as_it_went_in(api, value):
    api = api.with_dataset().over_mcp()
    created = api.record("dataset_case_create", values=case("a", input=value, expected=value, metadata={"v": value}))
    api.publish()
    for row in (created, *api.rows("dataset_version_cases", version=1)):
        assert json.dumps([row["input"], row["expected"], row["metadata"]["v"]]) == json.dumps([value] * 3)


def test_filters_combine(api):
    api = api.with_dataset(
        [case("a", tags=["x"]), case("b", "validation", tags=["x"]), case("c"), case("d", tags=["x"], active=False)]
    )
    assert keys(api, tag="x", page_size=1) == ["a", "b"]
    assert keys(api, tag="x", split="train", include_inactive=True, page_size=1) == ["a", "d"]
    assert keys(api, case_key="b") == ["b"]
    assert keys(api, case_key="b", split="train") == keys(api, case_key="d") == []


def test_search_reads_text_as_people_wrote_it(api):
    api = api.with_dataset(
        [
            case("STRASSE", input=1, expected=2),
            case("quoted", input={"chat": [{"content": 'Say "Ünï"\nnow 100%'}]}),
            case("hidden", "test", input='say "ünï"'),
        ]
    )
    assert keys(api, query="straße") == ["STRASSE"]
    assert keys(api, query='SAY "üNÏ"\nNOW') == keys(api, query="%") == ["quoted"]
    assert keys(api, query="nnow") == keys(api, query="_") == keys(api, query="\0") == []
    assert keys(api, query="HIDD") == ["hidden"]


def test_fields_keep_the_key_and_the_marker(api):
    api = api.with_dataset([case("a"), case("b", "test")])
    assert api.rows("dataset_cases", fields=["expected"]) == [
        {"case_key": "a", "expected": "answer a", "redacted_held_out": False},
        {"case_key": "b", "redacted_held_out": True},
    ]


def test_a_partial_edit_keeps_the_rest(api):
    api = api.with_dataset([case("a", metadata={"k": 1}, tags=["t"])])
    row = edit(api, "a", expected=None)
    assert (row["input"], row["expected"], row["metadata"], row["tags"]) == ("question a", None, {"k": 1}, ["t"])


def test_a_hidden_case_changes_only_whole(api):
    api = api.with_dataset([case("a", "test", metadata={"k": 1}), case("b", "test")])
    assert edit(api, "a", tags=["t"], active=False, split="test")["redacted_held_out"]
    with pytest.raises(Exception, match=r"FailedPrecondition.*RecordReveal.*input, expected, metadata"):
        edit(api, "a", input="i", expected="e")
    assert edit(api, "b", split="train", input="i", expected="e")["input"] == "i"


def test_moving_into_test_hides_and_a_reveal_allows_partial_edits(api):
    api = api.with_dataset([case("a")])
    assert "input" not in edit(api, "a", split="test")
    api.publish()
    api.call("dataset_reveal", version=1)
    assert edit(api, "a", tags=["seen"])["input"] == "question a"
    assert edit(api, "a", expected="new")["redacted_held_out"]
    assert edit(api, "a", input="question a", expected="answer a")["expected"] == "answer a"


def test_upsert_is_all_or_nothing(api):
    api = api.with_dataset([case("a"), case("t", "test")])
    changed = [case("new"), case("a", expected=1), case("t", "test")]
    assert api.refusal("dataset_cases_upsert", cases=changed).code == "AlreadyExists"
    moved = [case("new"), case("t")]
    assert "allow_split_change" in api.refusal("dataset_cases_upsert", cases=moved, overwrite=True).message
    assert "given 2 times" in api.refusal("dataset_cases_upsert", cases=[case("x"), case("x")]).message
    assert keys(api) == ["a", "t"]
    counts = api.record("dataset_cases_upsert", cases=changed, overwrite=True)
    assert counts == {"created": 1, "updated": 1, "unchanged": 1}
