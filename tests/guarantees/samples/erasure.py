from tests.guarantees.samples import sample


@sample("org:admin")
def dataset_cases_erase(world):
    return world.scratch(publish=True).ids | {"case_keys": ["a-train", "b-test"], "reason": "Asked for"}


@sample("datasets:write")
def agent_delete(world):
    return {"agent_id": world.admin.record("agent_create", values={"name": world.fresh("agent")})["id"]}


@sample("datasets:write")
def eval_delete(world):
    return {"eval_id": world.admin.record("eval_create", values={"name": world.fresh("eval")})["id"]}


@sample("runs:write")
def eval_run_rename(world):
    run = world.admin.run([world.result("a-train")], 2, finish=None, name=world.fresh("run"), blind=True)
    return {"run_id": run["id"], "name": world.fresh("run")}
