from concurrent.futures import ThreadPoolExecutor

import pytest

from ax_evals.server.identity import operator
from tests.support.people import ALL_SCOPES, PASSWORD, Person, Visitor, invite, notice
from tests.support.processes import query, wait_until
from tests.support.tenants import Org, as_operator, unique


@pytest.fixture
def admin(org):
    return org.user("admin", ALL_SCOPES)


def join(server, invitation, password=PASSWORD, way="new"):
    visitor = Visitor(server.url)
    response = visitor.post(invitation["url"], way=way, password=password, name="New Colleague")
    assert response.status_code == 303, notice(response)
    return visitor


def organizations(visitor, *orgs):
    shown = visitor.get("/account").text
    return [org for org in orgs if org.name in shown]


def test_a_link_works_once_even_in_a_race(server, admin):
    invitation = invite(admin, role="viewer")
    assert notice(Visitor(server.url).post(invitation["url"], way="new", password="short")).startswith("A password")

    def accept(number):
        return Visitor(server.url).post(invitation["url"], way="new", password=f"password {number}").status_code

    with ThreadPoolExecutor(3) as threads:
        assert sorted(threads.map(accept, range(3))) == [303, 404, 404]
    joined = admin.rows("member_list")[1:]
    assert [(row["email"], row["role"], row["email_confirmed"]) for row in joined] == [
        (invitation["email"], "viewer", False)
    ]
    assert len(query(server.database_url, "select from ax.users where email = $1", invitation["email"])) == 1
    assert admin.rows("invitation_list") == []


@pytest.mark.parametrize("how", ["expired", "withdrawn", "replaced", "inviter demoted", "token revoked", "added"])
def test_a_link_dies(server, org, admin, how):
    invitation, other = invite(admin), org.user("admin", ALL_SCOPES)
    assert Visitor(server.url).get(invitation["url"]).status_code == 200
    match how:
        case "expired":
            query(server.database_url, "update ax.invitations set expires_at = now() where id = $1", invitation["id"])
        case "withdrawn":
            other.call("invitation_revoke", invitation_id=invitation["id"])
        case "replaced":
            invite(other, invitation["email"])
        case "inviter demoted":
            other.call("member_update", member_id=admin.user_id, values={"role": "member"})
        case "token revoked":
            admin.call("token_revoke", token_id=admin.rows("token_list")[0]["id"])
        case "added":
            org.user(email=invitation["email"])
    assert Visitor(server.url).post(invitation["url"], way="new", password=PASSWORD).status_code == 404
    assert invitation["id"] not in [row["id"] for row in other.rows("invitation_list")]


@pytest.mark.parametrize("way", ["existing", "new"])
def test_someone_with_an_account_joins_with_its_password(server, org, admin, way):
    home = Org.create(server)
    person = Person.create(home)
    invitation = invite(admin, person.email)
    assert Visitor(server.url).post(invitation["url"], way="existing", password="a wrong guess").status_code == 400
    assert organizations(join(server, invitation, way=way), home, org) == [home, org]
    assert person.api.record("whoami")["current_organization"]["id"] == home.id


def test_holding_a_link_gains_nothing_of_an_existing_account(server, org, admin):
    home = Org.create(server)
    person = Person.create(home)
    holder = join(server, invite(admin, person.email), "the link holder's password")
    assert organizations(holder, home, org) == [org]
    assert organizations(person.visitor(), home, org) == [home]
    assert person.api.call("agent_list")


@pytest.mark.parametrize("how", ["invited", "added by the operator"])
def test_holding_a_link_does_not_preempt_the_address(server, org, admin, how):
    email, home = f"{unique('owner')}@example.com", Org.create(server)
    holder = join(server, invite(admin, email), "the link holder's password")
    if how == "invited":
        join(server, invite(home.user("admin", ALL_SCOPES), email))
    else:
        Person.create(home, email=email)
    assert organizations(Visitor(server.url).sign_in(email), home, org) == [home]
    assert organizations(holder, home, org) == [org]
    assert organizations(holder.sign_in(email, "the link holder's password"), home, org) == [org]


def test_a_removed_member_rejoins_with_a_new_session_and_no_old_credential(server, org, admin):
    person = Person.create(org)
    old_session = person.visitor()
    as_operator(server, operator.remove_user, org.id, person.api.user_id)
    assert organizations(join(server, invite(admin, person.email), way="existing"), org) == [org]
    assert organizations(old_session, org) == []
    assert "Sign in again" in person.api.refusal("agent_list").message


def test_inviting_again_replaces_an_account_that_belongs_nowhere(server, org, admin):
    email = invite(admin)["email"]
    join(server, invite(admin, email), "the forgotten password")
    admin.call("member_remove", member_id=admin.rows("member_list")[1]["id"])
    assert organizations(join(server, invite(admin, email)), org) == [org]
    assert Visitor(server.url).post("/login", email=email, password="the forgotten password").status_code == 400


def test_a_limited_credential_cannot_invite_its_way_past_its_limits(org, admin):
    blind = org.user("admin", set(ALL_SCOPES) - {"heldout:reveal"})
    expiring = admin.at()
    expiring.token = admin.record("token_create", values={"name": "brief", "scopes": ALL_SCOPES})["token"]
    for limited in (blind, expiring):
        refusal = limited.refusal("invitation_create", values={"email": "me@example.com", "role": "viewer"})
        assert (refusal.code, "every scope and no expiry" in refusal.message) == ("PermissionDenied", True)


def test_bad_invitations_are_refused(org, admin):
    member = Person.create(org)
    assert admin.refusal("invitation_create", values={"email": member.email.upper()}).code == "AlreadyExists"
    for email in ("", "name", "a@b, c@d", "Name <a@b>", "a\0@b", "a\u202e@b", "\ud800@b", "a" * 300 + "@b"):
        assert admin.refusal("invitation_create", values={"email": email}).code == "InvalidArgument", ascii(email)


def test_no_link_made_during_an_admins_removal_survives_it(org, admin):
    for _ in range(5):
        leaver = org.user("admin", ALL_SCOPES)
        with ThreadPoolExecutor(4) as threads:
            for number in range(12):
                threads.submit(leaver.post, "invitation_create", values={"email": f"{number}@example.com"})
            wait_until(lambda: admin.rows("invitation_list"), "the first invitation")
            admin.call("member_remove", member_id=leaver.user_id)
        assert admin.rows("invitation_list") == []
