"""What must hold on every page, found by walking the route table and by following every link."""

import re
import uuid
from urllib.parse import urlencode

import pytest

from ax_evals.server.identity import operator
from ax_evals.server.web.console.case_form import form_of
from ax_evals.server.web.console.eval_routes import routes
from tests.support.console import SignedIn, dataset_path, previewed
from tests.support.people import Visitor, leads_to, notice
from tests.support.tenants import as_operator
from tests.support.world import PLACES, World, as_text, marked_places

every_route = pytest.mark.parametrize("route", routes, ids=lambda route: route.path)
FORMS = [route for route in routes if "POST" in route.methods]


def address(route, world, **changed):
    """With the parameters of every page at once, pointing at a test case."""
    values = world.ids | {"run_id": world.runs["candidate"]["id"], "version": 2} | changed
    query = {"key": "b-test", "base": world.runs["base"]["id"], "run": values["run_id"]}
    query["runs"] = f"{query['base']},{query['run']}"
    return f"{route.path.format(**values)}?{urlencode(query)}"


def valid_form(world):
    return {
        "case_key": world.fresh("case"),
        "split": "train",
        "active": "true",
        "active_as": "json",
        "input": "typed",
        "metadata_as": "json",
        "discard_hidden@" + (revision := form_of(world.cases["b-test"]).revision): "1",
        "revision": revision,
        "draft_revision": world.admin.record("dataset_get")["draft_revision"],
        "version": 4,
        "reason": "An audit",
        "name": world.fresh("name"),
        "result": "a-train",
        "verdict": "pass",
    }


def state(world):
    lists = ("agent_list", "eval_list", "dataset_list", "dataset_cases", "dataset_versions", "dataset_reveals")
    labelled = world.admin.post("eval_agreement", run_id=world.runs["candidate"]["id"])
    return [labelled.text, *(world.admin.post(name).text for name in (*lists, "eval_runs"))]


@pytest.fixture(scope="module")
def world(server):
    return World(server)


@pytest.fixture(scope="module")
def admin(server, world):
    return SignedIn(server, world.admin.user_id, world.org.id)


@pytest.fixture(scope="module")
def abroad(server, world):
    """Another organization, in which the admin is an admin too."""
    other = World(server)
    as_operator(server, operator.add_user, other.org.id, world.email, "admin")
    return other


@pytest.fixture(scope="module")
def site(server, world, abroad, admin):
    """Every page that the admin can reach, after a colleague has revealed every version."""
    colleague = world.user()
    for version in (1, 2, 3):
        colleague.call("dataset_reveal", version=version)
    return admin.crawl() | {(path := address(route, world)): admin.get(path) for route in routes}


def test_links_reach_every_route_and_none_is_broken(site):
    assert {path: page.status_code for path, page in site.items() if page.status_code >= 400} == {}
    assert all(any(route.path_regex.match(path.partition("?")[0]) for path in site) for route in routes)


def test_no_page_or_download_holds_a_marker_and_no_get_reveals(site, world):
    assert [path for path, page in site.items() if marked_places(as_text(page))] == []
    assert any("open input a-train" in page.text for path, page in site.items() if "format=csv" in path)
    assert not any(version["revealed"] for version in world.admin.rows("dataset_versions"))


def test_no_page_shows_another_organizations_data(site, abroad):
    assert [path for path, page in site.items() if abroad.tag in page.text] == []


def test_no_page_shows_an_id_or_loads_from_another_host(site):
    for path, page in site.items():
        if page.headers.get("content-type", "").startswith("text/html"):
            assert not re.search(r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-", re.sub("<[^>]*>", "", page.text)), path
            assert not re.search(r'(src|href|action)="(?![/#][^/]|/")', page.text), path
            assert "default-src 'none'" in page.headers["content-security-policy"]
            assert (page.headers["cache-control"], page.headers["x-frame-options"]) == ("no-store", "DENY")


def test_after_a_reveal_the_same_walk_finds_every_marker(server):
    world = World(server)
    admin = SignedIn(server, world.admin.user_id)
    assert admin.post(f"{dataset_path(world.admin)}/versions/1/reveal", reason="An audit").status_code == 303
    site = admin.crawl()
    assert marked_places(" ".join(page.text for page in site.values())) >= PLACES
    later = [world.runs[name]["id"] for name in ("candidate", "historic", "running")] + ["/versions/2", "version=2"]
    of_later_versions = {
        path for path in site if not re.search("/compare|/side-by-side", path) and any(part in path for part in later)
    }
    # The changes in version 2 include the removal of a case that version 1 has revealed.
    assert [path for path in of_later_versions if marked_places(site[path].text) and "/changes" not in path] == []
    assert marked_places(server.log()) == set()


@every_route
def test_a_visitor_who_is_not_signed_in_is_sent_to_sign_in(server, world, route):
    for method in route.methods:
        visitor, path = Visitor(server.url), f"/console/orgs/{world.org.id}{address(route, world)}"
        if method == "POST":
            assert "Sign in to go on" in visitor.post(path).text
        else:
            assert leads_to(visitor.request(method, path)).startswith("/login?")


@every_route
def test_a_foreign_id_answers_as_a_missing_one(world, abroad, admin, route):
    theirs = abroad.ids | {"run_id": abroad.runs["candidate"]["id"]}
    links = [name for name in route.param_convertors if name.endswith("_id")]
    before = state(abroad)
    for foreign in [[link] for link in links] + [links] * bool(links):
        foreign_path = address(route, world, **{link: theirs[link] for link in foreign})
        missing_path = address(route, world, **{link: uuid.uuid4() for link in foreign})
        answers = [admin.get(foreign_path), admin.get(missing_path)]
        if route in FORMS:
            assert notice(admin.post(foreign_path, **valid_form(world))) == notice(answers[1])
        if route.path.endswith("/upload"):
            answers.append(admin.post(foreign_path, file=("cases.csv", b"question\nWhy?\n")))
        assert {(answer.status_code, answer.text) for answer in answers} == {(404, answers[1].text)}
    assert state(abroad) == before


@pytest.mark.parametrize("parameter", ["base", "run", "pick", "runs"])
def test_a_foreign_run_cannot_be_compared(world, abroad, admin, parameter):
    own = {"base": world.runs["base"]["id"], "run": world.runs["candidate"]["id"]}
    path = "/agents/{agent_id}/evals/{eval_id}/".format(**world.ids) + (
        "side-by-side" if parameter == "runs" else "compare"
    )
    page = admin.get(path, params=own | {parameter: abroad.runs["base"]["id"]})
    assert (page.status_code, abroad.tag in page.text) == (404, False)


@pytest.mark.parametrize("route", FORMS, ids=lambda route: route.path)
def test_a_form_needs_its_csrf_token_and_more_than_a_viewer(server, route):
    world = World(server)
    admin, viewer = (SignedIn(server, user.user_id) for user in (world.admin, world.user("viewer")))
    path, form, before = address(route, world), valid_form(world), state(world)
    if route.path.endswith("/restore"):
        path = address(route, world, version=1)
    if route.path.endswith(("/delete", "/restore")):
        form["name_again"] = re.search(r"Type its name, ([^<]+)", admin.get(path).text)[1]
    if route.path.endswith("/settings") and "{run_id}" not in route.path:
        form["revision"] = re.search(r'name="revision" value="(\w+)"', admin.get(path).text)[1]
    if route.path.endswith("/upload"):
        form = previewed(admin, path, ("cases.csv", b"question\nWhy?\n"))
    assert admin.post(path, **form, csrf_token="stale").status_code == 403
    assert viewer.post(path, **form).status_code == 403
    assert state(world) == before
    assert admin.post(path, **form).status_code == 303
    assert state(world) != before


@every_route
def test_a_bad_parameter_gets_a_message_and_never_a_fault(world, admin, route):
    names = (
        "page split status grader dataset meta last key trial events assertions q tag findings datasets version format"
    )
    names += " runs sort against differing all"
    for name in [
        *names.split(),
        "pick",
        "base",
        "path",
        "request",
        "next",
        "from_run",
        "reviewed",
        "created",
        "labelled",
    ]:
        for value in ("", "nonsense\0", "9" * 30):
            page = admin.get(f"{address(route, world)}&{urlencode({name: value})}")
            assert page.status_code in (200, 303, 400, 404), (name, value)
