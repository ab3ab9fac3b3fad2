import pytest

from tests.support.tenants import HTTP, case


@pytest.mark.parametrize("number", [10**4300 - 1, 1 - 10**4299], ids=["largest", "smallest"])
def test_the_longest_integers_come_back(api, number):
    api = api.with_dataset([case("a", input=[number])])
    assert api.rows("dataset_cases")[0]["input"] == api.over_mcp().rows("dataset_cases")[0]["input"] == [number]


def test_an_integer_that_could_not_be_read_back_is_not_stored(api):
    api = api.with_dataset()
    for caller in (api, api.over_mcp()):
        refused = caller.refusal("dataset_case_create", values=case("a", input={"n": -(10**4299)}))
        assert refused.code == "InvalidArgument"
        assert refused.message.startswith("values.input: holds an integer")
    assert api.over_mcp().rows("dataset_cases") == []


@pytest.mark.parametrize(
    ("value", "cause"), [("9" * 5000, "4,300"), ("[" * 10**5 + "]" * 10**5, "AX_MAX_JSON_DEPTH")], ids=["long", "deep"]
)
def test_a_tool_call_too_extreme_to_parse_fails_with_its_cause(api, value, cause):
    call = f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"whoami","arguments":{{"x":{value}}}}}}}'
    response = HTTP.post(f"{api.url}/mcp", content=call, headers=api.headers)
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]


def test_plain_text_for_a_list_is_told_to_be_a_list(api):
    assert api.with_dataset().refusal("dataset_cases", fields="input,tags").message == "fields: should be a valid list."
