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
-- The other versions whose test split a person has seen, in order. A harness's service account learns nothing from it.
select distinct r.version from reveals r
where r.dataset_id = :dataset_id and r.has_snapshot and r.version is distinct from :version
    and (select u.is_service from users u where u.id = r.user_id) is not true
order by 1;

-- name: past_inputs
select normal_input_digest from past_open_inputs where dataset_id = :dataset_id;

-- name: input_groups
-- One row for each input, ignoring case and spacing. The past is looked up for each test input, so its length is no cost.
select normal_input_digest, cases, tests, tests > 0 and cases > tests as split_overlap,
    tests > 0 and (
        open_in_draft and cases = tests
        or (select exists ({{past_inputs}})) and (
            exists ({{past_inputs}} and normal_input_digest = groups.normal_input_digest offset 0)
            -- A zero byte marks an input whose nesting is unknown, because its content is gone. It matches any.
            or length(normal_input_digest) > 16 and exists (
                {{past_inputs}} and normal_input_digest = (select substr(groups.normal_input_digest, 1, 16) || '\x00')
                offset 0
            )
        )
        or cardinality(:revealed::int[]) > 0 and exists (
            select from snapshot_rows
            where dataset_id = :dataset_id and normal_input_digest = groups.normal_input_digest
                and from_version >= era and split = 'test'
                -- Some revealed version lies in the row's range.
                and width_bucket(from_version - 1, :revealed) < width_bucket(to_version - 1, :revealed)
            order by from_version desc offset 0
        )
    ) as previously_visible
from (
    select normal_input_digest, count(*) filter (where present) as cases,
        count(*) filter (where present and split = 'test') as tests,
        bool_or(not present and split <> 'test') as open_in_draft
    from ({{checked_draft}}) c group by normal_input_digest
) groups;

-- name: check_view
-- A later page is taken from memory only while the draft and the caller's reveals are as they were.
select ({{draft_revision}}), array(select version from ({{own_reveals}}) own where dataset_id = :dataset_id) as revealed;

-- name: test_exposure
select coalesce(sum(tests) filter (where split_overlap), 0)::int as split_overlap,
    coalesce(sum(tests) filter (where previously_visible), 0)::int as previously_visible
from ({{input_groups}}) groups
where (select test from drafts where dataset_id = :dataset_id) > 0;

-- name: never_passed
-- A case is judged only on its present content.
select case_key from never_passed(:dataset_id) failing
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
    select bit_xor(hashtextextended(f::text, 0)) from findings f
) as digest, array(
    select json_build_object('kind', kind, 'case_keys', case_keys, 'case_count', case_count)::text from findings
    order by array_position(:kinds::text[], kind), first_key limit :limit
) as findings;

-- name: version_findings
{{draft_findings checked_draft=checked_version}};
