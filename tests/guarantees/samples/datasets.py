# ruff: noqa: F811

from tests.guarantees.samples import probe, sample

READ, WRITE = "evals:read", "datasets:write"


@sample(None)
def whoami(world):
    return {}


@sample(READ)
def agent_list(world):
    return {}


@sample(READ)
def agent_get(world):
    return {}


@sample(WRITE)
def agent_create(world):
    return {"values": {"name": world.fresh("agent")}}


def _described(world, subject):
    return {"expected_updated_at": world.admin.record(f"{subject}_get")["updated_at"], "values": {"description": "new"}}


@sample(WRITE)
def agent_update(world):
    return _described(world, "agent")


@sample(READ)
def eval_list(world):
    return {}


@sample(READ)
def eval_get(world):
    return {}


@sample(WRITE)
def eval_create(world):
    return {"values": {"name": world.fresh("eval"), "graders": [{"name": "exact"}]}}


@sample(WRITE)
def eval_update(world):
    return _described(world, "eval")


@sample(READ)
def dataset_list(world):
    return {}


@sample(READ)
def dataset_get(world):
    return {}


@sample(WRITE)
def dataset_create(world):
    return {"values": {"name": world.fresh("set"), "metadata": {"owner": "support"}}}


@sample(WRITE)
def dataset_update(world):
    return _described(world, "dataset")


@sample(WRITE)
def dataset_delete(world):
    return world.scratch().ids


@sample(READ)
def dataset_versions(world):
    return {}


@sample(READ)
def dataset_version_get(world):
    return {"id": world.versions[2]["id"]}


@sample(READ)
def dataset_version_find(world):
    return {"version": 2}


@sample(WRITE)
def dataset_publish(world):
    return world.scratch().ids | {"values": {"version": 1, "notes": "first"}}


@sample(WRITE)
def dataset_version_register(world):
    return world.scratch().ids | {"values": {"version": 1}}


@sample("heldout:reveal")
def dataset_reveal(world):
    """In an eval of its own, so that no other sample reads what this one reveals."""
    api = world.admin.at(eval_id=world.admin.record("eval_create", values={"name": world.fresh("eval")})["id"])
    api = api.at(dataset_id=api.record("dataset_create", values={"name": world.fresh("set")})["id"])
    api.call("dataset_case_create", values=world.case("b-test"))
    return api.ids | {"version": api.publish()["version"], "reason": "asked for"}


@sample(READ)
def dataset_reveals(world):
    return {}


@sample(READ)
def dataset_diff(world):
    return {"from_version": 1}


@probe
def dataset_diff(world):
    return [{"from_version": 2}, *({"from_version": a, "to_version": b} for a, b in ((1, 2), (2, 1), (2, 3)))]


@sample(READ)
def dataset_check(world):
    return {}


@probe
def dataset_check(world):
    return [{"version": 2}]


@sample("datasets:write")
def dataset_draft_restore(world):
    there = world.scratch(publish=True)
    there.call("dataset_cases_import", lines=[world.case("a-train")], sync=True)
    return there.ids | {"version": 1}
