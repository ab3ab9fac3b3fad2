-- name: draft_state
select revision as draft_revision, blind_test_edit from drafts where dataset_id = :dataset_id;

-- name: later_cases
{{snapshot version=to_version}};

-- name: rows_since
{{later_cases}} and not (from_version <= :version and to_version > :version);

-- name: later_contents
{{version_contents version=to_version}};

-- name: changes_to_version
-- Rows that two versions share are left out before the join.
select count(*) filter (where b.digest is null) as added, count(*) filter (where a.digest is null) as removed,
    count(*) filter (where a.digest <> b.digest) as changed,
    coalesce(array_agg(case_key order by case_key), '{}') as case_keys
from ({{snapshot}} and (from_version <= :to_version and to_version > :to_version) is not true) b
full join ({{rows_since}}) a using (case_key)
where b.digest is distinct from a.digest;

-- name: changes_to_draft
{{changes_to_version rows_since=active_cases}};

-- name: diff_to_version
with page as (
    select c.*, content.*, coalesce(sum(bytes) over (rows between unbounded preceding and 2 preceding), 0) as bytes_before
    from (
        select wanted as case_key,
            case when b.digest is null then 'added' when a.digest is null then 'removed' else 'changed' end as change,
            b.split as before_split, b.tags as before_tags, b.content_id as before_id,
            a.split as after_split, a.tags as after_tags, a.content_id as after_id
        from unnest(:case_keys::text[]) wanted
        left join lateral ({{snapshot}} and case_key = wanted offset 0) b on true
        left join lateral ({{later_cases}} and case_key = wanted offset 0) a on true
    ) c
    -- Both sides or neither: one side's content would tell much about the other's.
    left join lateral (
        select b.input as before_input, b.expected as before_expected, b.metadata as before_metadata,
            a.input as after_input, a.expected as after_expected, a.metadata as after_metadata,
            coalesce(b.bytes, 0) + coalesce(a.bytes, 0) as bytes
        from ({{wanted_content draft_contents=version_contents}} where id = c.before_id offset 0) b
        full join ({{wanted_content draft_contents=later_contents}} where id = c.after_id offset 0) a on true
        where (b.bytes is null) = (c.before_id is null) and (a.bytes is null) = (c.after_id is null)
        offset 0
    ) content on true
)
select case_key, change, bytes is null as redacted_held_out,
    exists ({{erasures}} and content_id = before_id offset 0) as before_erased,
    exists ({{erasures}} and content_id = after_id offset 0) as after_erased,
    before_split, before_tags, before_input::raw_json, before_expected::raw_json, before_metadata::raw_json,
    after_split, after_tags, after_input::raw_json, after_expected::raw_json, after_metadata::raw_json
from page where bytes_before <= :max_bytes;

-- name: diff_to_draft
{{diff_to_version later_cases=active_cases later_contents=draft_contents}};
