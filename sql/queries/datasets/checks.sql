-- name: checked_draft
-- `present` marks the cases being checked. The rest matter only for having been readable.
select case_key, split, normal_input_digest, input_digest, expected_digest, body_digest, active as present
from cases where dataset_id = :dataset_id;

-- name: checked_version
select case_key, split, normal_input_digest, input_digest, expected_digest, body_digest, true as present
from ({{snapshot}}) c
union all
select case_key, split, normal_input_digest, input_digest, expected_digest, body_digest, false
from cases where dataset_id = :dataset_id;

-- name: revealed_by_people
-- The other versions whose test split a person has seen. A harness's service account learns nothing from it.
select distinct r.version from reveals r
where r.dataset_id = :dataset_id and r.has_snapshot and r.version is distinct from :version
    and (select u.is_service from users u where u.id = r.user_id) is not true;

-- name: input_groups
-- One row for each input, ignoring case and spacing.
select normal_input_digest, cases, tests, tests > 0 and cases > tests as split_overlap,
    tests > 0 and (seen or open_in_draft and cases = tests or length(normal_input_digest) > 16 and exists (
        -- A zero byte marks an input whose nesting is unknown, because its content is gone. It matches any.
        select from past_open_inputs past
        where dataset_id = :dataset_id
            and past.normal_input_digest = (select substr(groups.normal_input_digest, 1, 16) || '\x00')
        offset 0
    )) as previously_visible
from (
    select normal_input_digest, count(*) filter (where present) as cases,
        count(*) filter (where present and split = 'test') as tests,
        bool_or(split is null) as seen, bool_or(present is false and split <> 'test') as open_in_draft
    from (
        select normal_input_digest, split, present from ({{checked_draft}}) c
        union all
        select normal_input_digest, null, null from past_open_inputs where dataset_id = :dataset_id
        union all
        select normal_input_digest, null, null from snapshot_rows
        where cardinality(:revealed::int[]) > 0 and dataset_id = :dataset_id and split = 'test'
            and exists (select from unnest(:revealed) v where v >= from_version and v < to_version offset 0)
    ) inputs
    group by normal_input_digest
) groups;

-- name: test_exposure
select coalesce(sum(tests) filter (where split_overlap), 0)::int as split_overlap,
    coalesce(sum(tests) filter (where previously_visible), 0)::int as previously_visible
from ({{input_groups}}) groups
where (select test from drafts where dataset_id = :dataset_id) > 0;

-- name: dataset_runs
select id, status from runs where eval_id = :eval_id and started_at is not null and dataset_id = :dataset_id offset 0;

-- name: never_passed
-- A pass in any run that the caller can see clears a case. Only completed runs count against it, and only on its present content.
select case_key from (
    select r.case_key, r.body_digest
    from ({{dataset_runs}}) run, lateral (
        select case_key, body_digest, bool_or(status = 'passed') as passed from visible_results(run.id)
        where status in ('passed', 'failed', 'error') group by case_key, body_digest
    ) r
    where (select count(*) from ({{dataset_runs}}) runs where status = 'completed') >= 3
    group by r.case_key, r.body_digest
    having not bool_or(r.passed) and count(*) filter (where run.status = 'completed') >= 3
    offset 0
) failing
where exists (
    select from ({{checked_draft}}) c
    where c.present and c.case_key = failing.case_key and c.body_digest = failing.body_digest
    offset 0
);

-- name: draft_findings
-- Checks work from digests alone. Their sets meet by grouping or in a full join, which is always a merge or a hash,
-- so no estimate can make them quadratic.
with suspect_inputs as materialized (
    select * from ({{input_groups}}) groups where cases > 1 or previously_visible
), suspects as materialized (
    select case_key, split, normal_input_digest, input_digest, expected_digest, split_overlap, previously_visible
    from (select * from ({{checked_draft}}) c where present and exists (select from suspect_inputs)) c
    full join suspect_inputs using (normal_input_digest)
    where num_nulls(case_key, cases) = 0
), repeats as materialized (
    select min(case_key) as first_key, count(*) as case_count, (array_agg(case_key order by case_key))[1:100] as case_keys,
        count(distinct expected_digest) > 1 as conflicting
    from suspects group by input_digest having count(*) > 1
), findings as materialized (
    select 'split_overlap' as kind, min(case_key) as first_key, count(*) as case_count,
        (array_agg(case_key order by case_key))[1:100] as case_keys
    from suspects where split_overlap group by normal_input_digest
    union all
    select 'previously_visible', case_key, 1, array[case_key] from suspects where previously_visible and split = 'test'
    union all
    select 'conflicting_expected', first_key, case_count, case_keys from repeats where conflicting
    union all
    select 'duplicate_input', first_key, case_count, case_keys from repeats
    union all
    select 'never_passed', case_key, 1, array[case_key] from ({{never_passed}}) c
)
select (
    select coalesce(json_object_agg(kind, n), '{}') from (select kind, count(*) as n from findings group by kind) kinds
) as counts, (
    select coalesce(json_agg(page), '[]') from (
        select kind, case_keys, case_count from findings
        where (array_position(:kinds::text[], kind), first_key) > (:after_rank, :after_key)
        order by array_position(:kinds, kind), first_key limit :limit
    ) page
) as page;

-- name: version_findings
{{draft_findings checked_draft=checked_version}};
