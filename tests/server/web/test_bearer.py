import pytest

from tests.support.processes import query
from tests.support.tenants import HTTP

ENDINGS = {
    "revoked": "update ax.credentials set revoked_at = now() where user_id = $1",
    "credential expired": "update ax.credentials set expires_at = now() where user_id = $1",
    "token expired": """
        update ax.tokens set expires_at = now()
        where credential_id in (select id from ax.credentials where user_id = $1)
    """,
    "token deleted": "delete from ax.tokens where credential_id in (select id from ax.credentials where user_id = $1)",
}
REQUESTS = {
    "a write": lambda api: api.post("agent_create", values={"name": "late"}),
    "a tool": lambda api: api.over_mcp().post("agent_create", values={"name": "late"}),
    "bad arguments": lambda api: api.over_mcp().post("agent_create"),
    "a missing scope": lambda api: api.post("member_list"),
    "a download": lambda api: api.post("dataset_cases_export", agent_id="a", eval_id="e", dataset_id="d"),
    "tools/list": lambda api: api.over_mcp().rpc("tools/list"),
    "a malformed body": lambda api: HTTP.post(f"{api.url}/mcp", content=b"{", headers=api.headers),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("kind", REQUESTS)
def test_a_token_in_use_is_refused_as_soon_as_it_ends(server, org, ending, kind):
    api = org.user()
    for _ in range(2):
        assert api.rows("agent_list") == api.over_mcp().rows("agent_list") == []
    query(server.database_url, ENDINGS[ending], api.user_id)

    response = REQUESTS[kind](api)
    assert (response.status_code, response.json()["code"]) == (401, "Unauthenticated")
    assert 'error="invalid_token"' in response.headers["WWW-Authenticate"]
    assert not query(server.database_url, "select from ax.agents where org_id = $1", org.id)
