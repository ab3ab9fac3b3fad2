"""How each console page is fetched: its HTML, as a signed-in admin. A label is a route, then perhaps a query."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from html import unescape
from urllib.parse import urlencode

from ax_evals.server.web.console.account.routes import sign_in_routes
from ax_evals.server.web.console.routes import IN_ORGANIZATION
from ax_evals.server.web.oauth.routes import consent_route
from ax_evals.server.web.sign_in.single_sign_on import CALLBACK_PATH
from bench.everything.operations import new_invitation
from bench.everything.site import VERSION, Site
from bench.measure import Call
from bench.wire import Connection, Reply, Send, WrongAnswer, expect
from tests.support.oauth import Flow
from tests.support.people import COOKIE

# As the tables show them.
_PLACES = {"AGENT": "/agents/{agent_id}", "EVAL": "AGENT/evals/{eval_id}"}
_PLACES |= {"RUN": "EVAL/runs/{run_id}", "DATASET": "EVAL/datasets/{dataset_id}"}
_PLACES |= {"VERSION": "DATASET/versions/{version}"}
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@dataclass(frozen=True)
class Page:
    query: Callable[[Site], str] = lambda _: ""
    shows: str = "</html>"
    grows: bool = False


def _query(**fields: str) -> Callable[[Site], str]:
    return lambda _: urlencode(fields)


def _a_case(site: Site) -> str:
    return urlencode({"key": site.a_case["case_key"]})


def _an_invitation(site: Site) -> str:
    return str(site.caller.record("invitation_create", **new_invitation(site))["url"].partition("?")[2])


PAGES = {
    "/": Page(shows="support"),
    "/agents/new": Page(shows="Create agent"),
    "AGENT/settings": Page(shows="Description"),
    "AGENT/new-eval": Page(shows="Create eval"),
    "EVAL/settings": Page(shows="Graders"),
    "EVAL/new-dataset": Page(shows="Create dataset"),
    "EVAL": Page(shows="candidate"),
    "EVAL/compare": Page(_query(base="base", run="candidate"), grows=True),
    "EVAL/side-by-side": Page(_query(runs="base,candidate"), shows="Ticket"),
    "EVAL/leaderboard": Page(shows="candidate", grows=True),
    "RUN": Page(shows="grounded"),
    "RUN/failures": Page(shows="billing", grows=True),
    "RUN/result": Page(_a_case, shows="Ticket"),
    "RUN/review": Page(shows="Ticket"),
    "RUN/agreement": Page(shows="Corrected pass rate"),
    "RUN/settings": Page(shows="Delete this run"),
    "RUN/delete": Page(shows="Type its name"),
    "AGENT/delete": Page(shows="Type its name"),
    "EVAL/delete": Page(shows="Type its name"),
    "DATASET/delete": Page(shows="Type its name"),
    "DATASET/erase": Page(_a_case, shows="Erase this case"),
    "DATASET": Page(shows="Ticket"),
    "DATASET/new": Page(),
    "DATASET/new, from a result": Page(lambda site: f"from_run=candidate&{_a_case(site)}", shows="Ticket"),
    "DATASET/settings": Page(shows="Archived"),
    "DATASET/upload": Page(shows="Preview"),
    "DATASET/case": Page(_a_case, shows="Ticket"),
    "DATASET/download": Page(_query(version=str(VERSION)), shows="Ticket", grows=True),
    "DATASET/download, as CSV": Page(_query(version=str(VERSION), format="csv"), shows="Ticket", grows=True),
    "DATASET/publish": Page(grows=True),
    "DATASET/reveals": Page(),
    "DATASET/versions": Page(),
    "VERSION": Page(shows="Ticket"),
    "VERSION/case": Page(_a_case, shows="Ticket"),
    "VERSION/changes": Page(shows="corrected", grows=True),
    "VERSION/restore": Page(shows="Type its name", grows=True),
    "VERSION/reveal": Page(),
    "/login": Page(),
    "/invitation": Page(_an_invitation),
    "/oauth/authorize": Page(lambda site: Flow(site.person).address().partition("?")[2]),
    "/account": Page(),
    "/account/tokens": Page(),
    "/account/apps": Page(),
    "/account/organization, the form": Page(),
    "/admin/members": Page(),
    "/admin/clients": Page(),
    "/admin/audit": Page(),
    "/static/{name}": Page(shows="color"),
}
NOT_FETCHED = {CALLBACK_PATH: "It is a redirect from an identity provider, and no page."}


def route_of(label: str) -> str:
    path = label.partition(",")[0]
    for place, longer in reversed(_PLACES.items()):
        path = path.replace(place, longer)
    return path


def is_sized(label: str) -> bool:
    return not label.startswith("/")


def declared() -> Iterator[str]:
    """A route that only takes a form calls an operation, which is timed as such."""
    yield "/static/{name}"
    for route in (*IN_ORGANIZATION, *sign_in_routes, consent_route()):
        if "GET" in (route.methods or ()):
            yield route.path


def _browser(site: Site) -> Connection:
    return Connection(site.host.port, {"Cookie": f"{COOKIE}={site.person.visitor.cookie}"})


def review_steps(site: Site) -> Iterator[list[Call]]:
    """Each does what a key on the review page does: it sends the label, and follows the redirect to the next result."""
    browser, path = _browser(site), site.person.visitor.placed(route_of("RUN/review").format(**site.caller.ids))
    pages = [browser.get(path)()]

    def label(send: Send) -> Reply:
        sent = send()
        expect(sent.status, 303, "the answer to a label")
        return browser.get(sent.headers[b"location"].decode())()

    def check(page: Reply) -> None:
        pages.append(page)
        expect(f"Result {len(pages):,} of".encode() in page.body(), True, f"that result {len(pages)} is shown")

    while True:
        # The first form in the page's main part is the label's.
        html = pages[-1].body().decode().partition("<main")[2].partition("</form>")[0]
        form = {name: unescape(value) for name, value in re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', html)}
        verdict = {"verdict": "pass"} if len(pages) % 2 else {"verdict": "fail", "category": "wrong amount"}
        yield [Call(partial(label, browser.request("POST", path, urlencode(form | verdict).encode(), _FORM)), check)]


def call_of(label: str, site: Site) -> Call:
    page, visitor = PAGES[label], site.person.visitor
    browser = _browser(site)
    if label.endswith("the form"):
        form = {"csrf_token": visitor.csrf_token(), "org_id": site.person.org.id}
        send = browser.request("POST", visitor.placed(route_of(label)), urlencode(form).encode(), _FORM)
        return Call(send, lambda reply: expect(reply.status, 303, label))

    def check(reply: Reply) -> None:
        if page.shows.encode() not in reply.body():
            raise WrongAnswer(f"{label} does not show {page.shows!r}")

    path = route_of(label).format(**site.caller.ids, version=VERSION, name="console.css")
    return Call(browser.get(f"{visitor.placed(path)}?{page.query(site)}".removesuffix("?")), check)
