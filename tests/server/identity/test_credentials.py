import pytest

from ax_evals.server.identity import operator
from tests.support.people import ALL_SCOPES, Person
from tests.support.processes import query
from tests.support.tenants import Api, Org, as_operator


def issue(api, scopes=("evals:read",), **values):
    record = api.record("token_create", values={"name": "issued", "scopes": scopes, **values})
    return Api(api.url, record["token"]), record


def test_a_token_works_until_it_expires_and_is_shown_once(server, api):
    token, record = issue(api)
    assert token.record("whoami")["scopes"] == ["evals:read"]
    assert api.rows("token_list")[0] == {name: value for name, value in record.items() if name != "token"}
    query(server.database_url, "update ax.credentials set expires_at = now() where id = $1", record["id"])
    assert token.refusal("whoami").code == "Unauthenticated"
    assert record["id"] not in [row["id"] for row in api.rows("token_list")]


@pytest.mark.parametrize("scope", ALL_SCOPES)
def test_no_token_issues_a_scope_that_it_lacks(org, scope):
    limited = org.user("admin", set(ALL_SCOPES) - {scope})
    refusal = limited.refusal("token_create", values={"name": "wider", "scopes": [scope]})
    assert (refusal.code, scope in refusal.message) == ("PermissionDenied", True)


def test_an_issued_token_ends_with_the_one_that_issued_it(api):
    parent, record = issue(api, expires_in_days=1)
    child, child_record = issue(parent, expires_in_days=None)
    grandchild, grandchild_record = issue(child, expires_in_days=365)
    assert child_record["expires_at"] == grandchild_record["expires_at"] == record["expires_at"]
    assert issue(api, expires_in_days=None)[1]["expires_at"] is None
    api.call("token_revoke", token_id=record["id"])
    assert {token.refusal("whoami").code for token in (parent, child, grandchild)} == {"Unauthenticated"}


def test_a_credential_older_than_a_removal_cannot_issue_its_way_back(server, org):
    person, left = Person.create(org), Org.create(server)
    as_operator(server, operator.add_user, left.id, person.email, "member")
    as_operator(server, operator.remove_user, left.id, person.api.user_id)
    assert left.user(email=person.email).call("agent_list")
    assert issue(person.api)[0].refusal("agent_list", org_id=left.id).code == "PermissionDenied"


def test_an_oauth_client_issues_no_tokens(server, org):
    app = org.user("admin", ALL_SCOPES)
    query(server.database_url, "update ax.credentials set kind = 'oauth' where user_id = $1", app.user_id)
    assert "OAuth client" in app.refusal("token_create", values={"name": "mine", "scopes": ["evals:read"]}).message
    assert app.refusal("invitation_create", values={"email": "me@example.com"}).code == "PermissionDenied"


def test_a_limited_token_manages_only_itself_and_what_it_issued(org):
    person, admin = Person.create(org, scopes=ALL_SCOPES), org.user("admin", ALL_SCOPES)
    limited, record = issue(person.api)
    _, child = issue(limited)
    assert [row["id"] for row in limited.rows("token_list")] == [child["id"], record["id"]]
    *_, first = person.api.rows("token_list")
    for other in (limited, admin):
        assert other.refusal("token_revoke", token_id=first["id"]).code == "NotFound"
    assert person.api.refusal("app_revoke", app_id=first["id"]).code == "NotFound"


@pytest.mark.parametrize("values", [{"scopes": []}, {"scopes": ["all"]}, {"name": " "}, {"expires_in_days": 0}])
def test_bad_values_are_refused_by_name(api, values):
    refusal = api.refusal("token_create", values={"name": "token", "scopes": ["evals:read"], **values})
    assert (refusal.code, next(iter(values)) in refusal.message) == ("InvalidArgument", True)


def test_no_chain_of_tokens_is_too_long_to_revoke(server, org, api):
    (root,) = api.rows("token_list")
    chain = """insert into ax.credentials (id, parent_id, kind, user_id, org_id, scopes)
        select md5($1::text || n)::uuid, case n when 1 then $1::uuid else md5($1::text || n - 1)::uuid end,
            'personal', $2, $3, '{}'
        from generate_series(1, 3000) n"""
    query(server.database_url, chain, root["id"], api.user_id, org.id)
    api.call("token_revoke", token_id=root["id"])
    live = "select from ax.credentials where user_id = $1 and revoked_at is null"
    assert query(server.database_url, live, api.user_id) == []
