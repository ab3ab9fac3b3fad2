"""An id from another organization, agent, eval or dataset is answered exactly as one that never existed."""

import uuid

import pytest

from ax_evals.server.identity import operator
from ax_evals.server.registry import operations
from tests.guarantees.samples import arguments_for, properties, sample_of, samples
from tests.support.tenants import Org, as_operator
from tests.support.world import EVERY_SCOPE, World

CHAIN = ("org_id", "agent_id", "eval_id", "dataset_id")


@pytest.fixture(scope="module")
def neighbours(server, world):
    """Worlds by the first link that they do not share. The caller is an admin in each, which must not matter."""
    abroad = World(server)
    as_operator(server, operator.add_user, abroad.org.id, world.email, "admin")
    nearby = {link: World(server, beside=world, sharing=CHAIN[:depth]) for depth, link in enumerate(CHAIN) if depth}
    return {"org_id": abroad, **nearby}


def answer(api, name, arguments):
    response = api.post(name, **arguments)
    return response.status_code, response.json()


def parents(argument, arguments):
    """The links under which an argument's value has to lie."""
    above = CHAIN[: CHAIN.index(argument)] if argument in CHAIN else CHAIN
    return [link for link in above if link == "org_id" or link in arguments]


def test_no_sample_outlives_its_operation():
    assert samples().keys() <= operations().keys()


@pytest.mark.parametrize("name", operations())
def test_a_foreign_id_answers_as_a_missing_one(world, neighbours, name):
    own = arguments_for(name, world)
    theirs = {link: other.ids | arguments_for(name, other) for link, other in neighbours.items()}
    for argument in properties(name):
        if argument == "org_id" or not (argument == "id" or argument.endswith("_id")):
            continue
        status, missing = answer(world.admin, name, own | {argument: str(uuid.uuid4())})
        assert (status, missing.get("code")) == (404, "NotFound"), argument
        for link in parents(argument, own):
            assert argument in theirs[link], f"Give {argument} in the sample of {name}"
            foreign = [theirs[link][argument]]
            foreign += [run["name"] for run in neighbours[link].runs.values() if run["id"] == foreign[0]]
            foreign += [neighbours[link].names[argument]] if argument in CHAIN else []
            for value in foreign:
                assert answer(world.admin, name, own | {argument: value}) == (status, missing), (argument, link)
    assert world.admin.post(name, **own).status_code == sample_of(name).status


@pytest.mark.parametrize("name", [name for name in operations() if "agent_id" in properties(name)])
def test_a_whole_foreign_chain_needs_its_org_id(world, neighbours, name):
    abroad = neighbours["org_id"]
    theirs = arguments_for(name, abroad)
    assert world.admin.refusal(name, **theirs).code == "NotFound"
    assert world.admin.post(name, **theirs, org_id=abroad.org.name).status_code == 200


@pytest.fixture(scope="module")
def stranger(server):
    return Org.create(server).user("admin", EVERY_SCOPE)


@pytest.mark.parametrize("name", [name for name in operations() if "org_id" in properties(name)])
def test_an_organization_that_the_caller_is_not_in_answers_as_a_missing_one(world, stranger, name):
    arguments = arguments_for(name, world)
    first, *others = (
        answer(stranger, name, arguments | {"org_id": org})
        for org in (world.org.id, world.org.name, str(uuid.uuid4()), "no-such-org")
    )
    assert (first[0], first[1].get("code")) == (403, "PermissionDenied")
    assert others == [first] * 3


@pytest.mark.parametrize("name", [name for name, operation in operations().items() if not operation.writes])
def test_a_read_shows_nothing_of_another_organization(world, neighbours, name):
    abroad = neighbours["org_id"]
    reader = world.user("admin")
    text = reader.post(name, **arguments_for(name, world, reader)).text
    assert [value for value in (abroad.tag, abroad.admin.user_id, *abroad.ids.values()) if value in text] == []
