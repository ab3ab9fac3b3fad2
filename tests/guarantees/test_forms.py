"""Every form acts once, and keeps what was typed. They are found from the routes, and filled in a real browser.

A new form joins by itself if the page at its own address shows it. Otherwise list that page in SHOWN_ON.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlencode

import pytest
from playwright.sync_api import expect

from ax_evals.server.registry import operations
from tests.guarantees.test_routes import COOKIELESS, DATASET, ROUTES
from tests.support.browser import chromium, new_tab, tab  # noqa: F401
from tests.support.console import SignedIn
from tests.support.oauth import Flow, Member
from tests.support.people import COOKIE, PASSWORD, invite, mock_provider, short
from tests.support.processes import Server, query
from tests.support.scripted_server import Reply
from tests.support.tenants import HTTP, Org, case

FORMS = [key.split()[1] for key in ROUTES if key.startswith("POST") and key not in COOKIELESS]
# A file cannot be held in a page, so this form has the same tests of its own, in console/upload.
FORMS.remove(f"{DATASET}/upload")
SHOWN_ON = {
    "/logout": "/account",
    "/account/sso": "/account",
    "/account/organization": "/account",
    "/account/tokens/revoke": "/account/tokens",
    "/account/apps/revoke": "/account/apps",
    **{f"/admin/members/{form}": "/admin/members" for form in ("role", "remove", "invite", "withdraw", "clients")},
    **{f"/admin/clients/{form}": "/admin/clients" for form in ("rotate", "revoke")},
}
NEED_NO_SESSION = ("/login", "/logout", "/invitation")
# By a field's name, where any text will not do.
VALID = {"current": PASSWORD, "password": PASSWORD, "metadata": "{}", "redirect_uris": ""}
VALID |= {"grader_name": "", "max_test_runs": "5"}
INVALID = {"password": "p" * 1100, "name": "x" * 600, "metadata": "{", "email": "a@b" + "c" * 60 + ".d" * 150}
INVALID |= {"reason": " ", "notes": "x" * 300_000, "comment": "x" * 2001, "name_again": "another"}

# Types into every text field, and moves every checkbox and list that allows it off its default.
FILL = """(form, values) => {
  for (const field of form.elements) {
    const name = field.name.split("@")[0];
    if (field.hidden || field.type === "hidden") continue;
    if (field.type === "checkbox") field.checked = !field.checked || name.startsWith("scope");
    else if (field.type === "radio") field.checked ||= !form.querySelector(`[name="${field.name}"]:checked`);
    else if (field.type === "select-one") field.selectedIndex = 0;
    else if (name in values) field.value = values[name];
    else if (field.type === "email") field.value = "new@example.com";
    else if (field.matches("input, textarea")) field.value = `typed ${name}`;
  }
}"""
# Without the passwords, and with line breaks as they are sent.
TYPED = """form => [...form.querySelectorAll("input:not([type=hidden], [type=password]), textarea, select")]
  .filter(field => field.checked || !["checkbox", "radio"].includes(field.type))
  .map(field => [field.name, field.value.replaceAll("\\n", "\\r\\n")])"""


@pytest.fixture(scope="module")
def provider():
    """It also stands in for an OAuth client's callback."""
    with mock_provider() as running:
        done = Reply(body=b'<link rel="icon" href="data:,">Connected', headers={"Content-Type": "text/html"})
        running.pages["/callback"] = lambda: done
        yield running


@pytest.fixture(scope="module")
def replicas(provider):
    with (
        Server(provider.env) as first,
        Server(provider.env | {"AX_PUBLIC_URL": first.url}, database_url=first.database_url) as second,
    ):
        yield first, second


@pytest.fixture
def scene(replicas, provider, tab, path):  # noqa: F811
    return Scene(replicas[0], tab, path, f"http://127.0.0.1:{provider.server_port}/callback")


class Scene:
    """An admin with one of everything that a form can act on, looking at a filled form."""

    def __init__(self, server, tab, path, callback):  # noqa: F811
        org = Org.create(server)
        self.tab, self.path, self.admin = tab, path, Member(org, "admin")
        api = self.admin.api.with_dataset([case("k"), case("t", "test")], publish=True)
        org.user("admin")
        Org.create(server).user(email=self.admin.email)
        link = invite(api)["url"]
        self.admin.issue("service")
        Flow(self.admin).tokens()
        page = {"/invitation": link, "/oauth/authorize": Flow(self.admin).address(redirect_uri=callback)}.get(path)
        run = api.run([{"case_key": "k", "status": "passed"}]) if "{run_id}" in path else {"id": None}
        self.address = path.format(**api.ids, version=1, run_id=run["id"])
        self.visitor = SignedIn(server, api.user_id, org.id)
        self.visitor.open(tab, page or f"{SHOWN_ON.get(path, self.address)}?key=k")
        self.fill()

    @property
    def form(self):
        """The last one at this address: for a person's row, that is the colleague's."""
        return self.tab.locator(f'form[action$="{self.address}"], form[action*="{self.address}?"]').last

    def fill(self, **values):
        if self.path.endswith(("/delete", "/restore")):
            values["name_again"] = self.tab.get_by_text("Type its name").inner_text().partition(", ")[2]
        self.form.evaluate(FILL, VALID | ({"email": self.admin.email} if self.path == "/login" else {}) | values)

    def send(self, form=None):
        with self.tab.expect_navigation() as navigation:
            (form or self.form).evaluate("form => form.requestSubmit(form.querySelector('button'))")
        return navigation.value

    def send_and_confirm(self):
        response = self.send()
        if self.tab.locator("[name=confirm_password]").count():
            self.tab.get_by_label("Password").fill(PASSWORD)
            return self.send(self.tab.locator("form"))
        return response


def effects(replicas):
    """How many writing operations have run, and how many sessions, grants and sign-ons have begun."""
    calls = re.findall(r'"operation":"(\w+)"', "".join(replica.log() for replica in replicas))
    begun = "select (select count(*) from ax.credentials where kind <> 'personal'), count(*) from ax.sso_flows"
    # A deletion is tried first, to count what would go, so it counts when the audit log has it.
    done = sum(operations()[name].writes for name in calls if not re.fullmatch("(agent|eval|dataset)_delete", name))
    done += query(
        replicas[0].database_url, "select count(*) from ax.audit_log where action ~ '^(agent|eval|dataset)_deleted'"
    )[0][0]
    return done, *query(replicas[0].database_url, begun)[0]


@pytest.mark.parametrize("path", FORMS)
def test_sent_three_times_to_two_replicas_a_form_acts_once(replicas, scene, path):
    action, fields = scene.form.evaluate(
        "form => [form.getAttribute('action'), [...new FormData(form, form.querySelector('button'))]]"
    )
    body = urlencode([*map(tuple, fields), ("confirm_password", PASSWORD)])
    headers = {"Cookie": f"{COOKIE}={scene.visitor.cookie}", "Content-Type": "application/x-www-form-urlencoded"}

    def send(replica):
        answer = HTTP.post(replica.url + action, content=body, headers=headers)
        return answer.status_code, answer.headers.get("location"), answer.text

    before = effects(replicas)
    with ThreadPoolExecutor(2) as threads:
        answers = [*threads.map(send, replicas), send(replicas[1])]
    HTTP.cookies.clear()
    assert (answers[0][0] < 400, len(set(answers))) == (True, 1), answers[0]
    added = [after - earlier for earlier, after in zip(before, effects(replicas), strict=True)]
    # These two only set a value, so they carry no id. Doing so again changes nothing.
    assert max(added) == 1 or path in ("/logout", "/account/organization"), added


@pytest.mark.parametrize("path", [path for path in FORMS if path not in NEED_NO_SESSION])
def test_a_form_outlasts_its_session(replicas, scene, path):
    tab = scene.tab  # noqa: F811
    typed, before = scene.form.evaluate(TYPED), effects(replicas)
    query(replicas[0].database_url, "update ax.credentials set revoked_at = now() where kind = 'session'")
    scene.send()
    expect(tab.get_by_role("heading")).to_have_text(["Sign in to go on"])
    assert (effects(replicas), PASSWORD in tab.content(), "typed" in tab.url) == (before, False, False)

    tab.get_by_label("Email").fill(scene.admin.email)
    tab.get_by_label("Password").fill(PASSWORD)
    is_post = lambda response: response.request.method == "POST" and short(response.url).startswith(scene.address)  # noqa: E731
    with tab.expect_response(is_post) as sent:
        tab.get_by_role("button", name="Sign in and send").click(no_wait_after=True)
    assert set(map(tuple, typed)) <= set(parse_qsl(sent.value.request.post_data, keep_blank_values=True))
    # A password is never kept, so that form asks for its two again.
    assert (sent.value.status < 400) == (path != "/account")
    assert "typed " not in replicas[0].log()


@pytest.mark.parametrize("path", [path for path in FORMS if path not in SHOWN_ON or path.endswith("invite")])
def test_a_refused_form_shows_what_was_typed(scene, path):
    scene.form.evaluate("form => form.noValidate = true")
    scene.form.evaluate(
        """(form, values) => {
          for (const field of form.querySelectorAll("input:not([hidden]), textarea")) {
            field.value = values[field.name.split("@")[0]] ?? field.value;
            if (field.name === "test_cases" && form.elements.decision) field.checked = false;
          }
        }""",
        INVALID,
    )
    typed = scene.form.evaluate(TYPED)
    assert 400 <= scene.send_and_confirm().status < 500
    expect(scene.tab.get_by_role("alert")).not_to_contain_text("values.")
    assert scene.form.evaluate(TYPED) == typed
    assert not any(password in scene.tab.content() for password in (PASSWORD, INVALID["password"]))
