"""Who gets past each route. The app's own route table is walked, so a new route fails until it is listed here."""

import uuid

import pytest
from starlette.routing import Mount

from ax_evals.server import app
from ax_evals.server.identity import operator
from ax_evals.server.settings import Settings
from ax_evals.server.web.console.assets import asset_url
from ax_evals.server.web.console.home import find_organization
from ax_evals.server.web.sign_in.addresses import KEYED_PATH, enter_console
from tests.server.web.console.test_eval_routes import address, valid_form
from tests.support.console import SignedIn
from tests.support.oauth import CALLBACK, Flow, Member
from tests.support.people import Visitor, invite, short
from tests.support.tenants import as_operator
from tests.support.world import World

# Each but the first two is a browser session. `token` sends an admin's bearer token, and `removed` was an admin.
EVERYONE = ("nobody", "token", "removed", "viewer", "member", "admin")
SIGNED_IN, VIEWERS, MEMBERS, ADMINS, TOKENS = EVERYONE[2:], EVERYONE[3:], EVERYONE[4:], EVERYONE[5:], ("token",)

EVAL = "/agents/{agent_id}/evals/{eval_id}"
RUN, DATASET = EVAL + "/runs/{run_id}", EVAL + "/datasets/{dataset_id}"
VERSION = DATASET + "/versions/{version}"
AUTHORING = ["/agents/new", "/agents/{agent_id}/settings", "/agents/{agent_id}/new-eval", f"{EVAL}/settings"]
AUTHORING += [f"{EVAL}/new-dataset", f"{DATASET}/settings", f"{DATASET}/upload"]
AUTHORING += [f"{RUN}/review", f"{RUN}/settings"]
AUTHORING += [f"{place}/delete" for place in ("/agents/{agent_id}", EVAL, RUN, DATASET)]
ADMITTED = {
    "* /mcp": TOKENS,
    "* /mcp/": TOKENS,
    "POST /api/v1/{name}": TOKENS,  # Each operation's role and scope are in test_access.py.
    "GET /api/v1/openapi.json": EVERYONE,
    "GET /healthz": EVERYONE,
    "GET /readyz": EVERYONE,
    "GET /static/{name}": EVERYONE,
    "GET /.well-known/oauth-protected-resource": EVERYONE,
    "GET /.well-known/oauth-protected-resource/mcp": EVERYONE,
    "GET /.well-known/oauth-authorization-server": EVERYONE,
    "POST /oauth/register": EVERYONE,
    "POST /oauth/token": (),  # Only a client's own credentials count at these two.
    "POST /oauth/revoke": (),
    "GET /oauth/authorize": SIGNED_IN,
    "POST /oauth/authorize": VIEWERS,
    "GET /login": EVERYONE,
    "POST /login": EVERYONE,
    "GET /login/sso/callback": EVERYONE,
    "GET /invitation": EVERYONE,
    "POST /invitation": EVERYONE,
    "POST /logout": EVERYONE,
    # Links that name no organization. They lead on to one of the pages below.
    **{f"GET /console{path}": SIGNED_IN for path in ("/", "/account", "/account/{rest:path}", "/admin/{rest:path}")},
    "GET /console/agents/{agent_id}/{rest:path}": SIGNED_IN,
    "GET /": VIEWERS,
    "GET /account": SIGNED_IN,
    "POST /account": SIGNED_IN,
    "POST /account/sso": SIGNED_IN,
    "POST /account/organization": VIEWERS,
    "GET /account/tokens": SIGNED_IN,
    "POST /account/tokens": VIEWERS,
    "POST /account/tokens/revoke": SIGNED_IN,
    "GET /account/apps": SIGNED_IN,
    "POST /account/apps/revoke": SIGNED_IN,
    "GET /admin/audit": ADMINS,
    "GET /admin/members": ADMINS,
    **{f"POST /admin/members/{page}": ADMINS for page in ("role", "remove", "invite", "withdraw", "clients")},
    "GET /admin/clients": ADMINS,
    **{f"POST /admin/clients{page}": ADMINS for page in ("", "/rotate", "/revoke")},
    **{f"GET {EVAL}{page}": VIEWERS for page in ("", "/compare", "/leaderboard", "/side-by-side")},
    **{f"GET {RUN}{page}": VIEWERS for page in ("", "/failures", "/result", "/agreement")},
    **{f"GET {DATASET}{page}": VIEWERS for page in ("", "/new", "/case", "/download", "/publish")},
    **{f"GET {DATASET}{page}": VIEWERS for page in ("/reveals", "/versions", "/erase")},
    f"POST {DATASET}/erase": ADMINS,
    **{f"GET {VERSION}{page}": VIEWERS for page in ("", "/case", "/changes", "/reveal", "/restore")},
    **{f"POST {DATASET}{page}": MEMBERS for page in ("/new", "/case", "/publish")},
    **{f"POST {VERSION}{page}": MEMBERS for page in ("/reveal", "/restore")},
    **{f"GET {page}": VIEWERS for page in AUTHORING},
    **{f"POST {page}": MEMBERS for page in AUTHORING},
}
COOKIELESS = ("POST /api/v1/{name}", "POST /oauth/register", "POST /oauth/token", "POST /oauth/revoke")


def flattened(routes):
    """The console's pages are listed once, by their short paths. The redirects into the console hold nothing."""
    for route in routes:
        if isinstance(route, Mount):
            yield from flattened(route.routes) if route.path != KEYED_PATH else ()
        elif route.endpoint is not enter_console:
            yield "/console" * (route.endpoint is find_organization) + route.path, route


def route_table():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(app, "configure_logs", lambda level: None)
        routes = app.create_app(Settings(public_url="http://127.0.0.1:1")).routes
    return {
        f"{method} {path}": route
        for path, route in flattened(routes)
        for method in sorted((route.methods or {"*"}) - {"HEAD", "OPTIONS"})
    }


ROUTES = route_table()


@pytest.fixture(scope="module")
def world(server):
    return World(server)


@pytest.fixture(scope="module")
def authorize_url(world):
    return Flow(Member(world.org)).address()


@pytest.fixture(scope="module")
def users(world):
    return {role: world.user(role).user_id for role in VIEWERS}


@pytest.fixture(scope="module")
def visitors(server, world, users):
    def new(who):
        if who in ("nobody", "token"):
            return Visitor(server.url)
        visitor = SignedIn(server, user_id := users.get(who) or world.user("admin").user_id, world.org.id)
        if who == "removed":
            as_operator(server, operator.remove_user, world.org.id, user_id)
        return visitor

    return new, {who: new(who) for who in EVERYONE}


@pytest.fixture
def send(world, authorize_url):
    """A request that is well formed, so that only the sender decides whether it is let in."""

    def request(key, visitor, headers=None, **changed):
        method, path = key.split()
        if path.startswith("/console"):
            return visitor.get(path.replace("{rest:path}", "any").format(**world.ids), headers=headers)
        path = {
            "/api/v1/{name}": lambda: "/api/v1/whoami",
            "/static/{name}": lambda: asset_url("console.css"),
            "/oauth/authorize": lambda: authorize_url,
            "/invitation": lambda: invite(world.admin)["url"],
        }.get(path, lambda: address(ROUTES[key], world))()
        if method == "GET":
            return visitor.get(path, headers=headers)
        if key in ("POST /oauth/token", "POST /oauth/revoke"):
            form = {"grant_type": "client_credentials", "client_id": "unknown", "token": "unknown"}
            return visitor.request("POST", path.partition("?")[0], headers, data=form)
        if method == "*" or key in COOKIELESS:
            return visitor.request("POST", path, headers, json={})
        form = valid_form(world) | {"id": uuid.uuid4(), "org_id": world.org.id, "client_id": "unknown"}
        form |= {"email": f"{world.fresh('someone')}@example.com", "role": "viewer", "own_clients_only": "false"}
        form |= {"name": world.fresh("name"), "scope": "evals:read", "scopes": "evals:read", "days": 1}
        form |= {"kind": "service", "test_cases": "hidden", "decision": "allow"}
        return visitor.post(path, headers, **form | changed)

    return request


def got_in(key, response):
    location = response.headers.get("location", "")
    if key == "POST /oauth/authorize":
        return location.startswith(f"{CALLBACK}?code=")
    unknown_client = response.status_code == 400 and '"invalid_client"' in response.text
    return not (response.status_code in (401, 403) or short(location).startswith("/login?") or unknown_client)


def test_every_route_is_listed():
    assert ROUTES.keys() == ADMITTED.keys()


@pytest.mark.parametrize("key", ROUTES)
def test_only_those_listed_get_past_a_route(world, visitors, send, key):
    (new, kept), admitted = visitors, []
    for who in EVERYONE:
        headers = {"Authorization": f"Bearer {world.admin.token}"} if who == "token" else None
        response = send(key, new(who) if key == "POST /logout" else kept[who], headers)
        assert response.status_code < 500, who
        if got_in(key, response):
            admitted.append(who)
        if response.headers.get("content-type", "").startswith("text/html"):
            assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
    assert tuple(admitted) == ADMITTED[key]


@pytest.mark.parametrize("key", [key for key in ROUTES if key.startswith("POST") and key not in COOKIELESS])
def test_every_form_needs_its_token_and_this_origin(visitors, send, key):
    admin = visitors[1]["admin"]
    assert send(key, admin, csrf_token=visitors[1]["member"].csrf_token()).status_code == 403
    assert send(key, admin, {"Origin": "https://x.example"}).status_code == 403
