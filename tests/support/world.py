"""An organization with one of everything, and a marker string in every place that a test case can hide in."""

import base64
import itertools
import json
import re
import uuid

from tests.support.processes import query
from tests.support.tenants import Org

EVERY_SCOPE = ("evals:read", "datasets:write", "runs:write", "heldout:reveal", "org:admin")
MARKER = "heldoutmarker"
PLACES = {"input", "expected", "metadata", "output", "error", "assertion", "event", "label"}
TEST_KEYS = ("b-test", "d-test", "f-test")
_VOLATILE = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)|ax[a-z]*_[\w-]{16,}"
)


def marked_places(text):
    """Which places' markers the text holds, also where it is base64, as in a page token."""
    words = re.findall(r"[\w-]{16,}", text, re.ASCII)
    decoded = [base64.urlsafe_b64decode(word[: len(word) // 4 * 4]).decode("latin-1") for word in words]
    return set(re.findall(rf"{MARKER}_?([a-z]*)", " ".join([text, *decoded]).lower()))


class World:
    """Versions 1 and 2 have snapshots, and 3 has none. The draft differs from all of them.

    `b-test` changes each time, `d-test` never, and `f-test` leaves after version 1. `runs` has `base` (version 1),
    `candidate` (2), `historic` (3) and `running` (2). `filler` is added to all hidden content. With `beside`, this
    world shares that one's organization, users and the links named in `sharing`.
    """

    def __init__(self, server, filler="", beside=None, sharing=()):
        self.server, self.filler, self.tag, self._numbers = server, filler, uuid.uuid4().hex[:10], itertools.count()
        self.org = beside.org if beside else Org.create(server)
        self.email = beside.email if beside else f"{self.fresh('admin')}@example.com"
        self.admin = self.org.user("admin", EVERY_SCOPE, self.email)
        self.names = {"org_id": self.org.name}
        for link in ("agent_id", "eval_id", "dataset_id"):
            if link in sharing:
                self.names[link], created = beside.names[link], beside.ids[link]
            else:
                self.names[link] = self.fresh(link)
                created = self.admin.record(link.replace("_id", "_create"), values={"name": self.names[link]})["id"]
            self.admin = self.admin.at(**{link: created})
        self.ids = self.admin.ids | {"org_id": self.org.id}
        self.caller = self.admin
        self._fill()

    def _fill(self):
        api = self.admin
        first = [self.case(key) for key in ("a-train", "c-validation", "e-train", *TEST_KEYS)]
        second = [*first[:3], self.case("b-test", "second"), self.case("d-test")]
        self.versions = {}
        for cases in (first, second):
            api.call("dataset_cases_import", lines=cases, sync=True)
            version = api.publish()
            self.versions[version["version"]] = version
        self.versions[3] = api.record("dataset_version_register", values={"version": 3})
        api.call("dataset_cases_upsert", cases=[self.case("b-test", "draft"), self.case("g-test")], overwrite=True)
        self.cases = {row["case_key"]: row for row in api.rows("dataset_cases", include_inactive=True)}

        def run(cases, status, version, **options):
            results = [self.result(case["case_key"], status) for case in cases]
            return api.run(results, version, name=self.fresh("run"), **options)

        self.runs = {
            "base": run(first, "passed", 1),
            "historic": run(first[3:], "failed", 3),
            "candidate": run(second, "failed", 2),
            "running": run(second[1:], "error", 2, finish=None),
        }
        for each in self.runs.values():
            for key in ("c-validation", *TEST_KEYS):
                # Only this case differs in every version, so only its category is seen in no other.
                secret = key == "b-test" and each["version"] > 1
                self.label(each, key, self.text("label", key)[:80] if secret else None)

    def label(self, run, key, category=None):
        """A label that disagrees with the result. It is stored directly, so that nobody need have revealed."""
        query(
            self.server.database_url,
            """insert into ax.labels (org_id, dataset_id, case_key, body_digest, evidence_digest, held_out, version,
                content_id, passed, category, comment, user_id)
            select org_id, dataset_id, case_key, body_digest, ax.evidence_digest(output, events), held_out, version,
                content_id, status <> 'passed', $3, $4, $5
            from ax.results join ax.result_contents using (org_id, run_id, case_key, trial)
            where run_id = $1 and case_key = $2 order by trial""",
            *(run["id"], key, category, self.text("label", key), self.admin.user_id),
        )

    def fresh(self, prefix):
        """A name that nothing has. Twin worlds' names differ only in their `tag`."""
        return f"{prefix}-{self.tag}-{next(self._numbers):04}"

    def masked(self, text):
        """The text without what differs between twin worlds: ids, secrets and times. A token keeps its position."""
        text = re.sub(r'(?<=PageToken":")[\w-]+', _position, text)
        return _VOLATILE.sub("*", text.replace(self.org.name, "ORG").replace(self.tag, "TAG"))

    def user(self, role="member", scopes=EVERY_SCOPE, email=None):
        return self.org.user(role, scopes, email or f"{self.fresh(role)}@example.com").at(**self.admin.ids)

    def scratch(self, publish=False):
        """The admin at a new dataset of this eval, which a call may spoil."""
        api = self.admin.at(dataset_id=self.admin.record("dataset_create", values={"name": self.fresh("set")})["id"])
        api.call("dataset_cases_upsert", cases=[self.case("a-train"), self.case("b-test")])
        if publish:
            api.publish()
        return api

    def text(self, place, key, edition=""):
        return f"{MARKER}_{place} {key} {edition}{self.filler}" if key.endswith("test") else f"open {place} {key}"

    def case(self, key, edition=""):
        """A case whose split is the end of its key."""
        return {
            "case_key": key,
            "split": key.rpartition("-")[2],
            "tags": ["tagged"],
            "input": {self.text("input", key): self.text("input", key, edition)},
            "expected": self.text("expected", key, edition),
            "metadata": {"note": self.text("metadata", key, edition)},
        }

    def result(self, key, status="failed"):
        assertion, event = self.text("assertion", key), self.text("event", key)
        verdict = {"grader": "exact", "passed": status == "passed"}
        return {
            "case_key": key,
            "status": status,
            "scores": {"exact": int(status == "passed")},
            "output": self.text("output", key),
            "error": self.text("error", key),
            "latency_ms": 12.5,
            "assertions": [verdict | {"message": assertion, "expected": assertion, "actual": assertion}] * 2,
            "events": [{"type": f"{event:.40}", "name": event, "data": {"content": event}}] * 2,
        }


def _position(token):
    return base64.urlsafe_b64decode(token[0] + "==")[9:].decode()


def pages(caller, name, arguments, most=6):
    """The response, and those to the pages after it."""
    token = {}
    for _ in range(most):
        yield (response := caller.post(name, **arguments | token))
        if not (found := re.search(r'"nextPageToken":"([^"]+)"', response.text)):
            return
        token = {"page_token": found[1]}


def as_text(response):
    return json.dumps(dict(response.headers)) + response.text
