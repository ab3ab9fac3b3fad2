import pytest

from tests.support.tenants import case


@pytest.fixture
def api(api):
    return api.with_dataset(
        [case(f"k{index:02}", input="x" * 100_000 if index == 3 else "é" * 5000) for index in range(60)]
    )


def test_default_pages_stay_under_the_cap_but_hold_a_row(api):
    token, keys = None, []
    while token != "":
        response = api.post("dataset_cases", page_token=token)
        page = response.json()
        assert len(response.content) <= 60_000 or len(page["rows"]) == 1
        token, keys = page["nextPageToken"], keys + [row["case_key"] for row in page["rows"]]
    assert keys == [f"k{index:02}" for index in range(60)]


def test_a_given_size_is_honoured_and_unread_fields_cost_nothing(api):
    assert len(api.call("dataset_cases", page_size=55)["rows"]) == 55
    assert len(api.call("dataset_cases", fields=["expected"])["rows"]) == 50
    assert api.call("dataset_cases", page_size=60)["nextPageToken"] == ""


def test_a_token_belongs_to_its_query(api):
    token = api.call("dataset_cases", page_size=1)["nextPageToken"]
    assert api.call("dataset_cases", page_token=token, page_size=2)["rows"][0]["case_key"] == "k01"
    for refused in (
        api.refusal("dataset_cases", page_token=token, split="train"),
        api.refusal("dataset_versions", page_token=token),
        api.with_dataset().refusal("dataset_cases", page_token=token),
        api.refusal("dataset_cases", page_token=token[:-2]),
        api.refusal("dataset_cases", page_token="é"),
    ):
        assert (refused.code, refused.message[:10]) == ("InvalidArgument", "page_token")


def test_long_tokens_and_a_reports_other_fields_count_towards_the_cap(org):
    keys = [f"{index:02}{'é' * 500}" for index in range(60)]
    api = org.user().with_dataset([case(key, tags=[key]) for key in keys], publish=True)
    for status in ("passed", "failed"):
        api.run([{"case_key": key, "status": status} for key in keys], name=status)
    lists = {
        "dataset_cases": {},
        "dataset_version_cases": {"version": 1},
        "eval_results": {},
        "eval_failures": {},
        "eval_compare": {"base_run_id": "passed", "run_id": "failed"},
    }
    for name, arguments in lists.items():
        token, listed = None, []
        while token != "":
            response = api.post(name, **arguments, page_token=token)
            assert len(response.content) <= 60_000, name
            page = response.json()
            token = page["nextPageToken"]
            listed += [row.get("case_key") or row["name"] for row in page["rows"]]
        assert listed == keys, name
