import base64
from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from ax_evals.errors import Internal
from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.service import Service
from ax_evals.server.identity.tokens import authenticate
from ax_evals.server.registry import operations
from ax_evals.server.settings import Settings
from tests.support.processes import Server, run_async
from tests.support.tenants import Api, case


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
        assert len(response.content) <= 45_000 or len(page["rows"]) == 1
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
            assert len(response.content) <= 45_000, name
            page = response.json()
            token = page["nextPageToken"]
            listed += [row.get("case_key") or row["name"] for row in page["rows"]]
        assert listed == keys, name


def test_a_caller_cannot_make_a_token(api):
    token = base64.urlsafe_b64decode(api.call("dataset_cases", page_size=1)["nextPageToken"] + "==")
    assert token[9:] == b'"k00"'
    for position in (b'"k30"', b"[1]", b"7"):
        forged = base64.urlsafe_b64encode(token[:9] + position).decode()
        assert "not from this query" in api.refusal("dataset_cases", page_token=forged).message


def test_a_token_works_on_another_replica(server, api):
    token = api.call("dataset_cases", page_size=1)["nextPageToken"]
    with Server(database_url=server.database_url) as other:
        page = Api(other.url, api.token, api.ids).call("dataset_cases", page_size=1, page_token=token)
    assert page["rows"][0]["case_key"] == "k01"


def test_a_handlers_fault_on_a_later_page_is_not_blamed_on_the_token(server, api):
    async def faulty(call, args):
        raise TypeError("a bug")

    async def run():
        settings = Settings(database_url=server.database_url)
        async with Database.open(settings) as database:
            service = Service(
                database, settings, {"dataset_cases": replace(operations()["dataset_cases"], handler=faulty)}
            )
            await service.call(await authenticate(database, api.token), "dataset_cases", **api.ids, page_token=token)

    token = api.call("dataset_cases", page_size=1)["nextPageToken"]
    with capture_logs(), pytest.raises(Internal):
        run_async(run())
