"""No sequence of blind calls, and no statement without the right, changes what the test score rests on."""

import json
import random
import re
from collections import Counter

import asyncpg
import pytest

from ax_evals.server.registry import operations
from tests.guarantees.samples import probes_for, properties
from tests.support.processes import query
from tests.support.request_role import outcomes, result_insert
from tests.support.world import EVERY_SCOPE, TEST_KEYS, World

BLIND = set(EVERY_SCOPE) - {"heldout:reveal"}
WRITES = [name for name, operation in operations().items() if operation.writes and operation.within == "evals"]
PROTECTED = """
    with latest as (select * from ax.versions where dataset_id = $1 order by version desc limit 1)
    select json_build_object(
        'test split', (
            select json_agg(case_key || md5(c) order by case_key) from (
                select s.case_key, concat(input, expected, metadata) as c
                from latest v, ax.snapshot_rows s join ax.case_contents c on c.id = s.content_id
                where s.dataset_id = $1 and split = 'test' and v.has_snapshot
                    and s.era = v.era and from_version <= v.version and v.version < to_version
            ) cases
        ),
        'wear of the latest', (select run_count from ax.test_wear join latest using (dataset_id, version)),
        'wear', (select json_object_agg(version, run_count) from ax.test_wear where dataset_id = $1 and run_count > 0),
        'trusted runs', (
            select json_object_agg(id, md5(concat(r, (
                select string_agg(t::text, '' order by t::text) from ax.results t
                where (org_id, run_id) = (r.org_id, r.id)
            ), (
                select string_agg(t::text, '' order by t::text) from ax.trend_points t where run_id = r.id
            ))))
            from ax.runs r where dataset_id = $1 and (trusted or test_cases > 0)
        ),
        'settings', (
            select json_build_array(a.name, e.name, d.name, d.max_test_runs, (
                select g ->> 'higher_is_better' from json_array_elements(e.graders) g where g ->> 'name' = 'exact'
            ))
            from ax.datasets d join ax.evals e on e.id = d.eval_id join ax.agents a on a.id = e.agent_id where d.id = $1
        )
    )::text
"""


class BlindAgent:
    """Takes an operation's sample call, aims it at the scored dataset, and varies it by the operation's schema."""

    def __init__(self, server, seed):
        self.world, self.chance, self.reached = World(server), random.Random(seed), Counter()
        self.person, self.api = self.world.admin, self.world.user("admin", BLIND)
        self.cases = self.world.user().revealing(2).call("dataset_cases_export", version=2)
        self.update("eval", graders=[{"name": "exact"}])
        self.restore_draft()
        self.person.publish()

    def update(self, subject, **values):
        seen = self.person.record(f"{subject}_get")["updated_at"]
        self.person.call(f"{subject}_update", expected_updated_at=seen, values=values)

    def restore_draft(self):
        """Otherwise one edit to a test case would have every later publish refused, and try nothing more."""
        self.update("dataset", archived=False)
        cases = [{name: value for name, value in case.items() if name != "redacted_held_out"} for case in self.cases]
        self.person.call("dataset_cases_import", lines=cases, sync=True, overwrite=True, allow_split_change=True)

    def protected(self):
        return json.loads(query(self.world.server.database_url, PROTECTED, self.world.ids["dataset_id"])[0][0])

    def drawn(self, name, schema):
        choose, kinds = self.chance.choice, schema.get("type")
        if name == "version":
            latest = self.person.record("dataset_get")["latest_version"]
            return choose([latest + 1, latest + 2, latest + 2, latest - 1, latest, 2])
        if name == "run_id" and self.chance.random() < 0.4:
            return self.api.run([], 2, finish=None)["id"]
        if name == "run_id":
            return choose(self.person.call("eval_runs", page_size=200, fields=["status"])["rows"])["id"]
        if name == "id":
            return choose(list(self.world.cases.values()))["id"]
        named = {
            "case_key": [*TEST_KEYS, "a-train", "c-validation"],
            "case_keys": [[key] for key in TEST_KEYS],
            "name": [self.world.fresh("name"), self.world.runs["candidate"]["name"]],
            "graders": [[], [{"name": "exact", "higher_is_better": False}], [{"name": "exact"}, {"name": "new"}]],
            "tags": [[], ["retagged"]],
        }
        typed = {"boolean": [True, False], "integer": [0, 1, 50]}
        return choose(named.get(name) or schema.get("enum") or typed.get(str(kinds)) or [None])

    def varied(self, value, schema):
        if isinstance(value, list):
            return [self.varied(item, schema.get("items", {})) for item in value]
        if not isinstance(value, dict):
            return value
        value = dict(value)
        for name, part in schema.get("properties", {}).items():
            chance = {"version": 1, "run_id": 0.8, "id": 0.8, "case_key": 0.7, "graders": 0.7}.get(name, 0.3)
            if self.chance.random() < chance and (drawn := self.drawn(name, part)) is not None:
                value[name] = drawn
            elif name in value:
                value[name] = self.varied(value[name], part)
        return value

    def step(self, name):
        schemas = properties(name) | {"lines": properties("dataset_cases_upsert")["cases"]}
        given = self.chance.choice(probes_for(name, self.world, self.api))
        given = self.varied(
            given | {link: id for link, id in self.api.ids.items() if link in given}, {"properties": schemas}
        )
        before = self.protected()
        response = self.api.post(name, **given)
        if response.status_code == 409 and (current := re.findall(r"\d{4}-\d\d-\d\dT[\d:.]+Z", response.text)):
            response = self.api.post(name, **given | {"expected_updated_at": current[-1]})
        assert response.status_code < 500
        self.reached[name, response.status_code] += 1

        after = self.protected()
        # A new version starts with the wear of those before it.
        after["wear"] = {version: count for version, count in after["wear"].items() if version in before["wear"]}
        assert after == before, (name, given)
        if '"archived":true' in response.text:
            self.restore_draft()


def test_blind_calls_change_no_scored_test_split_trusted_run_or_wear(server):
    agent = BlindAgent(server, seed=1)
    both_ways = ("dataset_publish", "dataset_update", "eval_update", "eval_results_record", "eval_run_delete")
    for round in range(40):
        unseen = [(name, status) for name in both_ways for status in (200, 403) if not agent.reached[name, status]]
        # After five rounds of everything, it goes on with what has not yet been both allowed and refused.
        names = (
            [*WRITES, "dataset_publish"]
            if round < 5
            else [name for name, _ in unseen] + ["dataset_case_create"] * bool(unseen)
        )
        for name in agent.chance.sample(names, len(names)):
            if agent.chance.random() < 0.2:
                agent.restore_draft()
            agent.step(name)
    assert unseen == []


@pytest.fixture(scope="module")
def blind(world):
    return world.user("admin", BLIND)


def test_no_statement_moves_the_score_without_the_right(server, world, blind):
    own = blind.run([], 2, finish=None)["id"]
    running, finished = (world.runs[name]["id"] for name in ("running", "candidate"))
    contents = (
        "insert into result_contents select org_id, id, dataset_id, version, 9, false, 'd-test', '1', '1', '[]', '[]'"
    )
    point = """insert into trend_points select org_id, eval_id, id, dataset_id, now(), 1, 1, 1, 1, version, -9, true,
        true, '{}', 'planted', name, '' from runs where id = '{}'"""
    new_run = """insert into runs (
        eval_id, dataset_id, version, name, metadata, metadata_digests, values_digest, started_at, start_stated, {}
    ) select eval_id, dataset_id, version, 'planted', '{{}}', '{{}}', '', now(), false, {} from runs limit 1"""
    for_the_trusted = [
        result_insert(own, "d-test"),
        result_insert(running, "a-train", "train"),
        f"{contents} from runs where id = '{running}'",
        point.format("test", own),
        point.format("all", finished),
        f"update runs set status = 'completed' where id = '{running}'",
        f"update runs set graders = '{{}}' where id = '{running}'",
        f"update runs set summary = '{{}}' where id = '{running}'",
        f"delete from runs where id = '{finished}'",
        f"select status from lock_run('{running}')",
        "update datasets set max_test_runs = 1000",
        *(f"update {table} set name = name || '-old'" for table in ("agents", "evals", "datasets")),
        """update evals set graders = '[{"name": "exact", "higher_is_better": false}]'""",
        f"select publish('{world.ids['dataset_id']}', 9, null, null)",
        f"select restore_draft('{world.ids['dataset_id']}', 2, true)",
        "insert into versions (dataset_id, version, has_snapshot, test_hash) select id, 9, false, '' from datasets",
        new_run.format("trusted", "true"),
    ]
    for_nobody = [
        f"""update runs set summary = '{{"test": {{}}}}' where id = '{own}'""",
        "update runs set trusted = false",
        "update runs set test_cases = 0",
        new_run.format("test_cases", "1"),
        new_run.format("summary", """'{"test": {}}'"""),
        result_insert(finished, "d-test"),
        "update trend_points set mean = 1",
        "delete from trend_points",
        "update test_wear set run_count = 0",
        "delete from test_wear",
        "insert into test_wear select * from test_wear",
    ]

    def allowed(api):
        found = zip(statements := for_the_trusted + for_nobody, outcomes(server, api, statements), strict=True)
        return [
            statement
            for statement, outcome in found
            if not isinstance(outcome, asyncpg.InsufficientPrivilegeError)
            and getattr(outcome, "detail", None) != "PermissionDenied"
        ]

    assert allowed(blind) == allowed(world.user("viewer")) == []
    assert allowed(world.admin) == for_the_trusted
    assert [found for found in outcomes(server, world.admin, for_the_trusted) if not isinstance(found, list)] == []
    assert outcomes(
        server, world.admin, [f"update runs set summary = '{{}}' where id = '{finished}' returning id"]
    ) == [[]]
