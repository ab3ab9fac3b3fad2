"""Erasing cases, and deleting what holds them, leave no trace in a dump and change no hash or score."""

import subprocess

import asyncpg
import pytest

from ax_evals.client import Client
from ax_evals.server.core.db.embedded_binaries import server_binaries
from ax_evals.server.identity import operator
from tests.guarantees.test_database import outcomes
from tests.support.logs import ax_at
from tests.support.oauth import Member
from tests.support.processes import Server, run_ax
from tests.support.tenants import Org, as_operator, case, unique
from tests.support.world import EVERY_SCOPE

DATASET = ("--dataset", "cases")


@pytest.fixture(scope="module")
def server():
    """Its own, so that a dump is small."""
    with Server({"AX_RATE_LIMIT": 0}) as running:
        yield running


def dump(server):
    command = [server_binaries() / "pg_dump", "--data-only", server.database_url]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def result(key, text, status="passed"):
    evidence = {"assertions": [{"grader": "g", "message": text}], "events": [{"type": "message", "data": text}]}
    return {"case_key": key, "status": status, "scores": {"g": 1}, "output": text, "error": text, **evidence}


class Planted:
    """A marker in two cases, their older versions and their draft, their results and their labels."""

    def __init__(self, org, email=None):
        self.marker, self.org = unique("marker"), org
        admin = org.user("admin", EVERY_SCOPE, email).with_dataset()
        self.api = api = admin.at(dataset_id=admin.record("dataset_create", values={"name": "cases"})["id"])
        for version in (1, 2, None):
            text = f"{self.marker} {version}"
            marked = [
                case(key, key, input=text + key, expected=text, metadata={"m": text}) for key in ("train", "test")
            ]
            api.call("dataset_cases_upsert", cases=[*marked, case("kept"), case("kept-test", "test")], overwrite=True)
            if version:
                api.publish()
                api.call("dataset_reveal", version=version)
                results = [
                    result("train", text),
                    result("test", text),
                    result("kept", "fine"),
                    result("kept-test", "fine"),
                ]
                run = api.run(results, version, name=f"v{version}")
                labels = [
                    {"case_key": key, "passed": False, "category": text, "comment": text} for key in ("train", "test")
                ]
                api.call("eval_labels_record", run_id=run["id"], labels=labels)

    def erase(self, *keys):
        return self.api.record("dataset_cases_erase", case_keys=keys or ["train", "test"], reason="A customer asked")

    def figures(self):
        versions = [version | {"has_erased_cases": None} for version in self.api.rows("dataset_versions")]
        return versions, self.api.rows("eval_runs"), self.api.rows("eval_trend")


@pytest.fixture
def planted(org, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Planted(org)


def test_erasing_leaves_no_trace_and_changes_no_hash_or_score(server, planted):
    api, before = planted.api, planted.figures()
    late = api.run([], 2, finish=None)
    assert planted.marker in dump(server)
    assert planted.erase() == {"cases": 2, "results": 4, "labels": 4}
    api.call("eval_results_record", run_id=late["id"], results=[result("train", planted.marker)])
    assert planted.marker not in dump(server)
    api.call("eval_run_delete", run_id=late["id"])
    assert planted.figures() == before

    for rows in (api.rows("dataset_cases"), api.rows("dataset_version_cases", version=1), api.rows("eval_results")):
        assert [(row["case_key"], row.get("erased")) for row in rows] == [
            *[("kept", None), ("kept-test", None), ("test", True), ("train", True)]
        ]
        assert not {"input", "output"} & rows[-1].keys()
    detail = api.call("eval_result_detail", run_id="v1", case_key="train")
    assert (detail["result"]["erased"], detail["result"]["scores"], detail["events"]) == (True, {"g": 1}, [])
    assert api.rows("dataset_diff", from_version=1, to_version=2)[-1]["before"]["erased"]
    assert [row["case_key"] for row in sorted(api.rows("eval_review_queue", run_id="v2"), key=str)] == [
        "kept",
        "kept-test",
    ]
    (record,) = api.rows("audit_list", action="cases_erased")
    assert (record["details"]["case_keys"], record["details"]["reason"]) == (["train", "test"], "A customer asked")

    (hidden,) = [
        row
        for row in planted.org.user().at(**api.ids).rows("dataset_version_cases", version=1)
        if row["case_key"] == "test"
    ]
    assert hidden == {"case_key": "test", "split": "test", "tags": [], "redacted_held_out": True, "erased": True}


def test_an_earlier_lock_still_restores_and_verifies(planted, tmp_path):
    ax = ax_at(planted.api)
    ax("datasets", "pull", *DATASET, "--reveal")
    lock = (tmp_path / "ax.lock").read_bytes()
    assert (
        "Erased 2 cases, with 4 results and 4 labels."
        in ax("datasets", "erase", "train", "test", *DATASET, "--reason", "r").out
    )
    assert "2 cases erased, so only the rest is checked: train, test" in ax("datasets", "pull", "--reveal").err
    assert ax("datasets", "verify", "--json").json["datasets"][0]["erased"] == ["train", "test"]
    files = sorted((tmp_path / "datasets").glob("*.jsonl"))
    assert ((tmp_path / "ax.lock").read_bytes(), [planted.marker in file.read_text() for file in files]) == (
        lock,
        [False] * 2,
    )
    assert ax("datasets", "import", *files, *DATASET, "--json").json["unchanged"] == 2
    files[0].write_text(files[0].read_text().replace("answer kept", "another"))
    ax("datasets", "verify", status=1)


@pytest.mark.parametrize("active", [True, False])
def test_an_erased_case_is_not_run_or_missed(planted, active):
    api, ax = planted.api, ax_at(planted.api)
    api.run([result(key, "") for key in ("kept", "kept-test")], 2, name="partial")
    gate = ("runs", "compare", "v2", "partial", "--fail-on-regression")
    api.call("dataset_cases_import", lines=[case("earlier")])
    api.call("dataset_cases_erase", case_keys=["earlier"], reason="So that the next is not the first")
    drafted = [case(key, key, metadata={}, active=active) for key in ("train", "test")]
    api.call("dataset_cases_import", lines=drafted, overwrite=True)
    ax(*gate, status=2)
    planted.erase()
    ax(*gate)
    with Client(api.url, token=api.token) as client:
        version = client.dataset(api.ids["agent_id"], api.ids["eval_id"], "cases").version(2)
        run = version.evaluate(lambda input: input, ["exact"], splits=["train", "test"])
    assert (run["summary"]["all"]["cases"], run["summary"]["all"]["missing"]) == (2, 0)


def test_an_erased_case_takes_new_content_only_whole(planted):
    api, (seen,) = planted.api, planted.api.rows("dataset_cases", case_key="train")
    planted.erase("train")

    def update(at, **values):
        return api.post("dataset_case_update", id=seen["id"], expected_updated_at=at, values=values).json()

    assert update(seen["updated_at"], input=planted.marker)["code"] == "Aborted"
    now = api.record("dataset_case_get", id=seen["id"])["updated_at"]
    assert "has been erased" in update(now, expected="new")["message"]
    assert "erased" not in update(now, input="new")["record"]


def test_erasing_is_all_or_nothing_and_takes_an_admin(server, org, planted):
    refused = planted.api.refusal("dataset_cases_erase", case_keys=["train", "unknown"], reason="r")
    assert (refused.code, "erased" in planted.api.rows("dataset_cases")[-1]) == ("NotFound", False)
    blind = org.user("admin", set(EVERY_SCOPE) - {"heldout:reveal"}).at(**planted.api.ids)
    assert "heldout:reveal" in blind.refusal("dataset_cases_erase", case_keys=["test"], reason="r").message
    assert "heldout:reveal" in blind.refusal("dataset_delete").message
    dataset = planted.api.ids["dataset_id"]
    statements = [f"select erase_cases('{dataset}', '{{train}}', '')", f"select drop_dataset('{org.id}', '{dataset}')"]
    statements += ["delete from datasets", "delete from erased_contents", f"select delete_organization('{org.id}')"]
    assert {type(refusal) for refusal in outcomes(server, org.user(), statements)} == {
        asyncpg.InsufficientPrivilegeError
    }


@pytest.mark.parametrize("kind", ["agent", "eval", "dataset"])
def test_deleting_says_what_goes_and_leaves_nothing(server, org, planted, kind):
    other, ax, name = Planted(org), ax_at(planted.api), planted.api.record(f"{kind}_get")["name"]
    before = other.figures()
    assert (
        "only an admin can delete"
        in ax_at(org.user().at(**planted.api.ids))(f"{kind}s", "delete", name, "--yes", status=2).err
    )
    asked = ax(f"{kind}s", "delete", name, status=2).err
    assert all(words in asked for words in (f"deletes the {kind} {name}", "4 cases, 2 versions, 2 runs", "add --yes"))
    assert planted.api.record("dataset_get")
    ax(f"{kind}s", "delete", name, "--yes")
    text = dump(server)
    assert (planted.marker in text, other.marker in text, other.figures()) == (False, True, before)
    assert [
        line for line in text.splitlines() if planted.api.ids["dataset_id"] in line and "dataset_id" not in line
    ] == []
    assert planted.api.rows("audit_list", action=f"{kind}_deleted")[0]["details"]["name"] == name


def test_a_member_deletes_and_renames_what_was_never_published(api):
    api = api.with_dataset([case("a")])
    ax = ax_at(api)
    for kind in ("dataset", "eval", "agent"):
        assert ax(f"{kind}s", "rename", api.ids[f"{kind}_id"], "typo").out == f"The {kind} is now named typo.\n"
    assert ax("agents", "delete", "typo", "--yes", "--json").json["datasets"] == 1
    assert api.rows("agent_list") == []


def test_a_run_is_renamed_and_deleted(org, planted):
    ax = ax_at(planted.api)
    assert "already has that name" in ax("runs", "rename", "v1", "v2", status=2).err
    blind = org.user(scopes=["evals:read", "runs:write"]).at(**planted.api.ids)
    assert blind.refusal("eval_run_rename", run_id="v1", name="mine").code == "PermissionDenied"
    ax("runs", "rename", "v1", "first")
    assert {point["run_name"] for point in planted.api.rows("eval_trend")} == {"first", "v2"}
    assert "deletes the run first, with 4 results" in ax("runs", "delete", "first", "--yes").err
    assert [run["name"] for run in planted.api.rows("eval_runs")] == ["v2"]


def test_an_organization_leaves_nothing_behind(server, org):
    leaving, shared = Org.create(server), f"{unique('shared')}@example.com"
    gone, kept, admin = Planted(leaving), Planted(org, shared), Member(leaving, "admin")
    leaving.user(email=shared).call("token_create", values={"name": gone.marker, "scopes": ["evals:read"]})
    admin.api.call("client_create", values={"name": gone.marker, "kind": "service", "scopes": ["evals:read"]})
    gone.api.call("invitation_create", values={"email": f"{gone.marker}@example.com"})
    gone.api.call("eval_review_next", run_id="v1")
    addresses = {member["email"] for member in gone.api.rows("member_list")} - {shared}
    before = kept.figures(), kept.api.rows("audit_list"), kept.api.rows("member_list")

    assert "add --yes" in run_ax("admin", "org-delete", leaving.name, env=server.env, stdin="").stderr
    server.ax("admin", "org-delete", leaving.name, "--yes")
    text = dump(server)
    assert [
        trace for trace in (gone.marker, leaving.id, leaving.name, gone.api.user_id, *addresses) if trace in text
    ] == []
    assert (kept.figures(), kept.api.rows("audit_list"), kept.api.rows("member_list")) == before
    assert gone.api.refusal("whoami").code == "Unauthenticated"


def test_a_person_leaves_their_work_but_no_name(server, org):
    email = f"{unique('person')}@example.com"
    planted = Planted(org, email)
    planted.api.call("token_create", values={"name": f"{email}'s laptop", "scopes": ["evals:read"]})
    assert "last admin" in run_ax("admin", "user-delete", email, "--yes", env=server.env).stderr
    colleague = org.user("admin", EVERY_SCOPE).at(**planted.api.ids)
    as_operator(server, operator.set_password, planted.api.user_id, "a password")
    server.ax("admin", "user-delete", email, "--yes")
    assert email not in dump(server)
    assert [(run["created_by"], run["created_by_name"]) for run in colleague.rows("eval_runs")] == [
        (planted.api.user_id, None)
    ] * 2
    assert len(colleague.rows("audit_list", action="user_deleted")) == 1
