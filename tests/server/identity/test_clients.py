from dataclasses import replace

import pytest

from tests.support.oauth import CALLBACK, Member, issued, refusal
from tests.support.tenants import Api

SERVICE = {"name": "CI", "kind": "service", "scopes": ["evals:read"]}


@pytest.fixture
def admin(org):
    return Member(org, "admin")


def test_the_secret_is_shown_once_and_the_list_pages(admin):
    created = [admin.api.record("client_create", values=SERVICE) for _ in range(3)]
    assert len({record.pop("client_secret") for record in created}) == 3
    assert admin.api.rows("client_list", page_size=2) == created[::-1]


@pytest.mark.parametrize(
    ("values", "role"),
    [
        ({}, "viewer"),
        ({"scopes": ["evals:read", "runs:write"]}, "member"),
        ({"scopes": ["org:admin", "runs:write"]}, "admin"),
        ({"role": "member"}, "member"),
        ({"kind": "public", "redirect_uris": [CALLBACK]}, None),
    ],
)
def test_a_service_account_gets_the_least_role_for_its_scopes(admin, values, role):
    record = admin.api.record("client_create", values=SERVICE | values)
    assert (record["role"], "client_secret" in record) == (role, role is not None)


def test_bad_values_name_their_cause_and_create_nothing(admin):
    for values, cause in [
        ({"scopes": []}, "values.scopes"),
        ({"scopes": ["evals:write"]}, "evals:read"),
        ({"name": " "}, "must not be blank"),
        ({"redirect_uris": [CALLBACK]}, "takes no redirect_uris"),
        ({"kind": "public"}, "needs redirect_uris"),
        ({"kind": "public", "redirect_uris": ["javascript:alert(1)"]}, "redirect_uris[0]: must use https"),
        ({"kind": "public", "redirect_uris": [CALLBACK], "role": "admin"}, "takes no role"),
    ]:
        refused = admin.api.refusal("client_create", values=SERVICE | values)
        assert (refused.code, cause in refused.message) == ("InvalidArgument", True), refused
    assert admin.api.rows("client_list") == []


def test_no_credential_gets_a_secret_with_a_scope_that_it_lacks(org, admin):
    blind, seeing = org.user("admin", ["org:admin", "evals:read"]), admin.issue("service", ["heldout:reveal"])
    for refused in (
        blind.refusal("client_create", values=SERVICE | {"scopes": ["evals:read", "heldout:reveal"]}),
        blind.refusal("client_rotate", client_id=seeing.client_id),
    ):
        assert (refused.code, "heldout:reveal" in refused.message) == ("PermissionDenied", True)
    issued(seeing.as_itself())
    assert blind.record("client_revoke", client_id=seeing.client_id)["revoked_at"]


def test_a_token_that_expires_gets_no_secret_that_outlasts_it(admin):
    values = {"name": "Today", "scopes": ["org:admin", "evals:read"], "expires_in_days": 1}
    expiring = Api(admin.url, admin.api.record("token_create", values=values)["token"])
    service = admin.issue("service", ["evals:read"])
    assert "expires" in expiring.refusal("client_create", values=SERVICE).message
    assert "expires" in expiring.refusal("client_rotate", client_id=service.client_id).message


def test_rotation_ends_the_old_secret_and_its_tokens_but_no_grant(admin):
    old = admin.issue("confidential")
    tokens = old.tokens()
    new = replace(old, secret=admin.api.record("client_rotate", client_id=old.client_id)["client_secret"])
    assert not old.works(tokens)
    assert refusal(old.refresh(tokens)) == "invalid_client"
    assert new.works(issued(new.refresh(tokens)))


def test_revocation_ends_everything_for_good(admin):
    app, other = admin.issue("confidential"), admin.issue("public")
    tokens, code, untouched = app.tokens(), app.code(), other.tokens()
    revoked = admin.api.record("client_revoke", client_id=app.client_id)
    assert not app.works(tokens)
    assert refusal(app.refresh(tokens)) == refusal(app.redeem(code)) == "invalid_client"
    assert app.begin().status_code == 400
    assert other.works(untouched)
    assert admin.api.record("client_revoke", client_id=app.client_id) == revoked
    for client in (app, other):
        assert admin.api.refusal("client_rotate", client_id=client.client_id).code == "FailedPrecondition"


def test_clients_of_no_organization_are_out_of_reach(admin):
    assert admin.api.refusal("client_revoke", client_id="ax-cli").code == "NotFound"


def test_each_change_is_audited_once(admin):
    client_id = admin.issue("service").client_id
    for operation in ("client_rotate", "client_revoke", "client_revoke"):
        admin.api.call(operation, client_id=client_id)
    rows = [row for row in admin.api.rows("audit_list") if row["details"].get("client_id") == client_id]
    assert [row["action"] for row in rows] == ["client_revoked", "client_rotated", "client_created"]
