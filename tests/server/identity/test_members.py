from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.people import ALL_SCOPES
from tests.support.processes import query
from tests.support.tenants import Org


def test_a_new_role_holds_from_the_next_call(org, api):
    admin = org.user("admin", ALL_SCOPES)
    assert admin.record("member_update", member_id=api.user_id, values={"role": "viewer"})["role"] == "viewer"
    assert api.refusal("agent_create", values={"name": "bot"}).code == "PermissionDenied"
    listed = admin.rows("member_list", page_size=1)
    assert [(row["id"], row["role"]) for row in listed] == [(api.user_id, "viewer"), (admin.user_id, "admin")]


def test_the_last_admin_stays_and_a_service_account_does_not_count(server, org):
    admin = org.user("admin", ALL_SCOPES)
    statement = """with robot as (insert into ax.users (is_service) values (true) returning id)
        insert into ax.memberships select $1, id, 'admin' from robot returning user_id::text"""
    ((robot,),) = query(server.database_url, statement, org.id)
    assert "last admin" in admin.refusal("member_remove", member_id=admin.user_id).message
    assert "last admin" in admin.refusal("member_update", member_id=admin.user_id, values={"role": "member"}).message
    assert admin.refusal("member_remove", member_id=robot).code == "NotFound"
    org.user("admin")
    assert admin.record("member_remove", member_id=admin.user_id)["deleted"]


@pytest.mark.parametrize("target", ["each other", "themselves"])
def test_admins_who_step_down_together_leave_one(server, target):
    for _ in range(5):
        org = Org.create(server)
        first, second = org.user("admin", ALL_SCOPES), org.user("admin", ALL_SCOPES)
        removed, demoted = (second, first) if target == "each other" else (first, second)
        with ThreadPoolExecutor(2) as threads:
            calls = [
                threads.submit(first.post, "member_remove", member_id=removed.user_id),
                threads.submit(second.post, "member_update", member_id=demoted.user_id, values={"role": "viewer"}),
            ]
        assert sorted(call.result().status_code for call in calls) in ([200, 400], [200, 403])
        admins = query(server.database_url, "select from ax.memberships where org_id = $1 and role = 'admin'", org.id)
        assert len(admins) == 1
