"""No response and no log holds a test case's content until that user has revealed that version."""

import re

import pytest

from ax_evals.server.registry import operations
from tests.guarantees.samples import probes_for
from tests.support.world import EVERY_SCOPE, PLACES, World, as_text, marked_places, pages

READS = [name for name, operation in operations().items() if not operation.writes]


def responses(name, world, caller):
    """Every probe's response with the pages after it, and for a tool the first of them over MCP too."""
    for arguments in probes_for(name, world, caller):
        yield from pages(caller, name, arguments)
        if operations()[name].tool and name in READS:
            yield caller.over_mcp().post(name, **arguments)


def seen(name, world, caller):
    found = list(responses(name, world, caller))
    assert [response.text for response in found if response.status_code >= 500] == []
    return marked_places(" ".join(map(as_text, found)))


def reveal_everything(api):
    for version in (1, 2, 3):
        api.call("dataset_reveal", version=version)


@pytest.fixture(scope="module")
def blind(world):
    """Callers who must see nothing, though someone in the organization has revealed every version."""
    email = f"{world.fresh('revealer')}@example.com"
    reveal_everything(world.user(email=email))
    return {
        "the author, an admin": world.admin,
        "a viewer": world.user("viewer"),
        "the revealer's agent": world.user(scopes=set(EVERY_SCOPE) - {"heldout:reveal"}, email=email),
    }


@pytest.mark.parametrize("name", operations())
def test_nothing_shows_without_a_reveal_of_ones_own(world, blind, name):
    assert {who: seen(name, world, caller) for who, caller in blind.items()} == {who: set() for who in blind}
    assert {version["reveal_count"] for version in world.admin.rows("dataset_versions")} == {1}


def test_a_reveal_of_another_version_grants_nothing(server):
    world = World(server)
    api = world.admin
    api.call("dataset_reveal", version=1)
    # The draft shows the cases whose content is in version 1; those are told apart below.
    for name in set(READS) - {"dataset_cases", "dataset_cases_export", "dataset_diff"}:
        assert seen(name, world, api) == set(), name
    assert not marked_places(api.post("dataset_cases_export", version=2).text)
    assert not marked_places(api.post("dataset_diff", from_version=2).text)
    for row in api.rows("dataset_diff", from_version=1, to_version=2):
        assert bool(marked_places(str(row))) == (row["case_key"] == "f-test")
    hidden = [row["case_key"] for row in api.rows("dataset_cases", include_inactive=True) if row["redacted_held_out"]]
    assert hidden == ["b-test", "g-test"]


def test_after_a_reveal_the_same_probes_find_every_marker_and_the_log_has_none(server):
    world = World(server)
    reveal_everything(world.admin)
    assert set().union(*(seen(name, world, world.admin) for name in operations())) >= PLACES
    log = server.log()
    assert world.org.id in log
    assert marked_places(log) == set()
    assert world.admin.token not in log


@pytest.mark.parametrize("who", ["the author, an admin", "a viewer", "the revealer's agent"])
def test_the_refusal_says_what_a_reveal_is(world, blind, who):
    refused = blind[who].refusal("eval_result_detail", run_id=world.runs["candidate"]["id"], case_key="b-test")
    assert refused.code == "FailedPrecondition"
    assert all(words in refused.message for words in ("RecordReveal", "dataset_reveal", "only if the user has asked"))
    assert ("heldout:reveal" in refused.message) == (who == "the revealer's agent")


@pytest.fixture(scope="module")
def twins(server):
    """Alike but for hidden content: one's can be searched for, sorts elsewhere, and would overflow a default page."""
    return World(server), World(server, filler=" Needle " + "x" * 12_000)


def comparable(response, world):
    """Hashes cover hidden content, so they differ too."""
    return response.status_code, re.sub(r"sha256:\w{64}", "*", world.masked(response.text))


@pytest.mark.parametrize("name", operations())
def test_hidden_content_has_no_effect_on_any_response(twins, name):
    plain, heavy = (
        [comparable(found, world) for found in responses(name, world, world.admin) if found.url.path != "/mcp"]
        for world in twins
    )
    assert plain == heavy
