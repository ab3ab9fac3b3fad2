import uuid


def test_names_are_unique_and_stand_for_ids(api):
    agent = api.record("agent_create", values={"name": "Support bot", "description": "é"})
    assert api.record("agent_get", agent_id="Support bot") == agent
    assert api.record("agent_get", agent_id=agent["id"].upper()) == agent
    assert api.refusal("agent_create", values={"name": "Support bot"}).code == "AlreadyExists"
    assert "UUID" in api.refusal("agent_create", values={"name": str(uuid.uuid4())}).message


def test_renaming_while_paging_neither_repeats_nor_skips(api):
    agents = [api.record("agent_create", values={"name": name}) for name in "bcd"]
    first = api.call("agent_list", page_size=2)
    for agent, name in ((agents[0], "z"), (agents[2], "a")):
        api.call("agent_update", agent_id=agent["id"], expected_updated_at=agent["updated_at"], values={"name": name})
    rest = api.call("agent_list", page_token=first["nextPageToken"])
    assert [row["id"] for row in first["rows"] + rest["rows"]] == [agent["id"] for agent in agents]


def test_an_eval_keeps_its_graders_through_other_changes(api):
    api = api.at(agent_id=api.record("agent_create", values={"name": "bot"})["id"])
    graders = [{"name": "toxicity", "description": None, "higher_is_better": False}]
    created = api.record("eval_create", values={"name": "tone", "graders": graders})
    changed = api.record(
        "eval_update", eval_id="tone", expected_updated_at=created["updated_at"], values={"description": "Polite?"}
    )
    assert (changed["graders"], changed["description"], changed["latest_run"]) == (graders, "Polite?", None)
    assert "twice" in api.refusal("eval_create", values={"name": "x", "graders": graders * 2}).message


def test_whoami_lists_every_organization(org, server):
    other = type(org).create(server)
    email = f"{org.name}@example.com"
    other.user("viewer", email=email)
    me = org.user("admin", ["evals:read"], email=email).record("whoami")
    assert (me["user"]["email"], me["current_organization"]["id"], me["scopes"]) == (email, org.id, ["evals:read"])
    assert {row["id"]: row["role"] for row in me["organizations"]} == {org.id: "admin", other.id: "viewer"}
