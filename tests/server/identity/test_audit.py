from tests.support.people import ALL_SCOPES, Person, invite
from tests.support.tenants import case


def test_the_log_says_who_did_what_newest_first(org):
    admin, person = Person.create(org, "admin", ALL_SCOPES), Person.create(org)
    api = person.api.with_dataset([case("a", "test")], publish=True)
    api.call("dataset_reveal", version=1, reason="final scoring")
    api.call("dataset_cases_import", lines=[case("a")], overwrite=True, allow_split_change=True)
    api.call("token_revoke", token_id=api.record("token_create", values={"name": "t", "scopes": ["evals:read"]})["id"])
    admin.api.call("invitation_revoke", invitation_id=invite(admin.api)["id"])
    for _ in range(2):
        admin.api.call("organization_update", values={"own_clients_only": True})
        admin.api.call("member_update", member_id=api.user_id, values={"role": "viewer"})
    admin.api.call("member_remove", member_id=api.user_id)

    log = admin.api.rows("audit_list", page_size=3)
    assert [(row["action"], row["user_name"]) for row in reversed(log)] == [
        ("organization_created", None),
        *[("member_added", None), ("token_created", None)] * 2,
        ("version_published", person.email),
        ("version_revealed", person.email),
        ("case_left_test", person.email),
        ("token_created", person.email),
        ("token_revoked", person.email),
        ("invitation_created", admin.email),
        ("invitation_revoked", admin.email),
        ("organization_changed", admin.email),
        ("member_role_changed", admin.email),
        ("member_removed", admin.email),
    ]
    (reveal,) = admin.api.rows("audit_list", action="version_revealed")
    assert reveal["details"]["reason"] == "final scoring"
    assert reveal["dataset"].endswith(f" / {admin.api.at(**api.ids).record('dataset_get')['name']}")
