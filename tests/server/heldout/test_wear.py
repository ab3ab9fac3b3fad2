"""test_run_count counts the runs that recorded a test result on any version that shares a test input."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ax_evals.server.core.db.migrate import migrate, packaged_migrations
from tests.support.processes import create_database, query, run_async
from tests.support.tenants import Org, case

# Keys, inputs, splits and tags change independently, and return to earlier values. Two inputs differ only cosmetically.
contents = st.tuples(st.sampled_from(["p", "q", "r", " P"]), st.sampled_from(["test", "test", "train"]), st.booleans())
drafts = st.dictionaries(st.sampled_from("abc"), contents, min_size=1)
steps = st.one_of(
    st.tuples(st.just("publish"), drafts),
    st.tuples(st.sampled_from(["run", "run", "open run", "delete", "republish", "register"]), st.integers(0, 11)),
)


@pytest.fixture(scope="module")
def person(server):
    return Org.create(server).user()


@settings(max_examples=20)
@given(first=drafts, steps=st.lists(steps, min_size=6, max_size=12))
def test_the_count_agrees_with_a_plain_model(person, first, steps):
    api, versions, scored, runs = person.with_dataset(), {}, [], []
    for step, chosen in [("publish", first), *steps]:
        if step in ("publish", "republish"):
            draft = chosen if step == "publish" else versions[max(n for n in versions if versions[n])]
            cases = [case(key, split, input=text, tags=["x"] * tagged) for key, (text, split, tagged) in draft.items()]
            api.call("dataset_cases_import", lines=cases, sync=True, overwrite=True, allow_split_change=True)
            number = max(versions, default=0) + 2
            api.call("dataset_publish", values={"version": number})
            versions[number] = draft
        elif step == "register" and chosen * 2 + 1 not in versions:
            api.call("dataset_version_register", values={"version": chosen * 2 + 1})
            versions[chosen * 2 + 1] = {}
        elif step == "delete" and runs:
            api.call("eval_run_delete", run_id=runs.pop(chosen % len(runs)))
        elif step.endswith("run"):
            number = sorted(versions)[chosen % len(versions)]
            splits = {key: split for key, (_, split, _) in versions[number].items()} or {"a": "test", "b": "train"}
            splits = {key: split for key, split in splits.items() if step == "run" or split != "test"}
            runs.append(api.run([], number, finish=None)["id"])
            for key, split in splits.items():
                api.call(
                    "eval_results_record",
                    run_id=runs[-1],
                    results=[{"case_key": key, "split": split, "status": "failed"}],
                )
            scored += [number] * ("test" in splits.values())

    inputs = {
        number: {text.strip().lower() for text, split, _ in draft.values() if split == "test"}
        for number, draft in versions.items()
    }
    assert {row["version"]: row["test_run_count"] for row in api.rows("dataset_versions")} == {
        number: sum(other == number or bool(inputs[other] & inputs[number]) for other in scored) for number in versions
    }


# Versions 1 and 2 have the test inputs p and q, 3 has q and r, 4 has s, 5 has no snapshot, and 6 has no test case.
AS_RELEASE_0_1_0_STORED_IT = """do $$
declare
    one constant uuid := gen_random_uuid();
begin
    set local search_path = ax;
    insert into organizations (id, name) values (one, 'org');
    insert into agents (org_id, id, name) values (one, one, 'agent');
    insert into evals (org_id, id, agent_id, name, graders) values (one, one, one, 'eval', '[]');
    insert into datasets (org_id, id, eval_id, name, metadata) values (one, one, one, 'cases', '{}');
    insert into versions (org_id, dataset_id, version, has_snapshot, test_hash, case_counts, published_by)
    select one, one, version, hash <> '?', hash,
        case when hash <> '?' then json_build_object('test', length(hash)) end, one
    from unnest(array['pq', 'pq', 'qr', 's', '?', '']) with ordinality v (hash, version);
    insert into snapshot_rows select one, one, 0, first, after, input, 'test', '[]', '', '', '', input::bytea, ''
    from (values ('p', 1, 3), ('q', 1, 4), ('r', 3, 4), ('s', 4, 6)) s (input, first, after);

    insert into runs (
        org_id, eval_id, dataset_id, version, name, metadata, metadata_digests, values_digest, created_by, started_at,
        start_stated
    )
    select one, one, one, left(name, 1)::int, name, '{}', '{}', '', one, now(), false from unnest(array[
        '1 test', '1 train', '2 test', '2 deleted', '3 test', '3 empty', '4 train', '5 test', '5 deleted', '6 deleted'
    ]) name;
    insert into results (
        org_id, run_id, case_key, trial, split, status, case_fingerprint, tags, scores, failed_graders,
        body_digest, digest
    )
    select one, id, key, trial, substr(name, 3), 'passed', 0, '[]', '{}', '[]', '', ''
    from runs, unnest(array['a', 'b']) key, generate_series(1, 2) trial where name ~ 'test|train';
    delete from runs where name like '%deleted';
end $$"""


def test_runs_and_wear_stored_by_the_first_release_migrate():
    url = create_database()
    run_async(migrate(url, packaged_migrations()[:5]))
    query(url, AS_RELEASE_0_1_0_STORED_IT)
    run_async(migrate(url))
    # Nothing says whether a deleted run had a test result, so it counts wherever it could have had one.
    assert dict(query(url, "select version, run_count from ax.test_wear")) == {1: 4, 2: 4, 3: 4, 4: 0, 5: 2, 6: 0}
    runs = query(url, "select name, test_cases from ax.runs where trusted or test_cases > 0")
    assert dict(runs) == {"1 test": 2, "2 test": 2, "3 test": 2, "5 test": 2}
