"""A dump restores into a new cluster, under an owner that is no superuser, and answers as its source did."""

import json
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.backups import SECRET, back_up, populate, restore
from tests.support.hashes import content_hash
from tests.support.hosting import managed_database, own_cluster
from tests.support.oauth import issued
from tests.support.people import Visitor
from tests.support.processes import Server, query
from tests.support.tenants import HTTP, Api, case

RELEASES = Path(__file__).with_name("releases")
GUARDS = """
    with roles (name) as (values ('public'), ('ax_request'), ('ax_auth'))
    select concat_ws(' ', tablename, policyname, roles, cmd) from pg_policies where schemaname = 'ax'
    union select concat_ws(' ', tablename, rowsecurity) from pg_tables where schemaname = 'ax'
    union select concat_ws(' ', grantee, privilege_type, table_name, column_name)
        from information_schema.column_privileges where table_schema = 'ax' and grantee ~* '^(public$|ax_)'
    union select concat_ws(' ', name, proname, prosecdef, proconfig, has_function_privilege(name, oid, 'execute'))
        from roles, pg_proc where pronamespace = 'ax'::regnamespace
    order by 1
"""


@contextmanager
def restored(dump):
    with own_cluster() as cluster:
        url = managed_database(cluster)
        restore(dump, url)
        with Server(database_url=url) as server:
            yield server


def as_recorded(now, then):
    """`now`, without the fields that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_recorded(now[name], then[name]) for name in now if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_recorded, now, then))
    return now


def to_six_digits(figures):
    """Release 0.1.0 did not round its statistics."""
    return json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.6g}"))


def sealed(payload):
    """Release 0.1.0 showed how a hidden result went. Only its key is shown now."""
    kept = ("run_id", "dataset_id", "case_key", "trial", "split", "redacted_held_out")
    rows = [{name: row[name] for name in kept} if row["redacted_held_out"] else row for row in payload["rows"]]
    return payload | {"rows": rows}


def check_sealed_score(colleague, answers):
    """The stored run is protected, it counts as wear, and a reveal gives back every outcome that was recorded."""
    (run,) = colleague.rows("eval_runs")
    assert (run["trusted"], colleague.call("eval_failures")["held_out"]) == (True, 1)
    assert [version["test_run_count"] for version in colleague.rows("dataset_versions")] == [1, 1]
    rows = colleague.revealing(2).rows("eval_results")
    for answer in answers:
        if answer["operation"] == "eval_results":
            then = [row | {"redacted_held_out": False} for row in answer["payload"]["rows"]]
            assert as_recorded(rows, then) == then


def check(server, recorded):
    ids = recorded["ids"]
    for answer in recorded["answers"]:
        payload = Api(server.url, answer["token"], ids).call(answer["operation"], **answer["arguments"])
        expected = answer["payload"]
        if answer["operation"] == "eval_results":
            expected = sealed(expected)
            assert sealed(payload) == payload
        if answer["operation"] in ("eval_runs", "eval_trend"):
            expected = to_six_digits(expected)
        assert as_recorded(payload, expected) == expected, answer["operation"]
    assert SECRET not in Api(server.url, recorded["colleague"], ids).post("dataset_cases_export", version=2).text
    assert Api(server.url, recorded["outsider"], ids).refusal("dataset_get").code == "NotFound"
    check_sealed_score(Api(server.url, recorded["colleague"], ids), recorded["answers"])

    Visitor(server.url).sign_in(recorded["admin"]["email"])
    form = {"grant_type": "client_credentials", **recorded["service"]}
    assert Api(server.url, issued(HTTP.post(f"{server.url}/oauth/token", data=form))["access_token"]).rows("agent_list")

    api = Api(server.url, recorded["admin"]["token"], ids)
    rows = api.call("dataset_cases_export", version=2)
    assert api.record("dataset_version_find", version=2)["content_hash"] == content_hash(rows)
    api.call("dataset_case_create", values=case("added after the restore"))
    assert api.publish()["content_hash"] == content_hash([*rows, case("added after the restore")])
    assert api.call("dataset_cases_export", version=2) == rows
    assert [row["change"] for row in api.rows("dataset_diff", from_version=2, to_version=3)] == ["added"]

    # The stored run was tallied exactly as deleting it takes it away.
    tallies = "select from ax.case_tallies where passing_runs <> 0 or completed_runs <> 0"
    assert query(server.database_url, tallies)
    api.call("eval_run_delete", run_id=api.rows("eval_runs")[0]["id"])
    assert not query(server.database_url, tallies)


def test_the_documented_backup_and_restore():
    with Server() as source:
        recorded = populate(source)
        dump = back_up(source.database_url)
    with restored(dump) as server:
        check(server, recorded)
        assert query(server.database_url, GUARDS) == query(source.database_url, GUARDS)


@pytest.mark.parametrize("release", sorted({dump.stem for dump in RELEASES.glob("*.dump")} | {version("ax-evals")}))
def test_opens_the_database_of_every_release(release):
    """Until a release is out, `python -m tests.hosting.releases.record` rewrites its dump after a schema change."""
    with restored(RELEASES / f"{release}.dump") as server:
        check(server, json.loads((RELEASES / f"{release}.json").read_text()))
