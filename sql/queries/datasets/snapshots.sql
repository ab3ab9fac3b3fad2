-- name: snapshot
select * from snapshot_rows where dataset_id = :dataset_id and from_version <= :version and to_version > :version
    and era = (select era from versions where dataset_id = :dataset_id and version = :version);

-- name: next_rows
{{snapshot}} and case_key > :after order by case_key limit :limit;

-- name: snapshot_page
select c.case_key, c.split, c.tags, c.input::raw_json, c.expected::raw_json, c.metadata::raw_json,
    c.bytes is null as redacted_held_out, erased,
    case when erased and c.bytes is not null then encode(body_digest, 'hex') end as body_digest
from (
    select c.case_key, c.split, c.tags, c.body_digest, content.*,
        case when (select exists ({{erasures}}))
            then (select true from ({{erasures}}) e where e.content_id = c.content_id offset 0) end as erased,
        coalesce(sum(bytes) over (rows between unbounded preceding and 2 preceding), 0) as bytes_before
    from ({{next_rows}}) c
    left join lateral (
        {{wanted_content draft_contents=version_contents}} where id = c.content_id and not (held_out and :redact) offset 0
    ) content on true
) c
where bytes_before <= :max_bytes;

-- name: row_of_key
{{snapshot}} and case_key = :case_key;

-- name: snapshot_case
{{snapshot_page next_rows=row_of_key}};

-- name: version_holding_test_case
-- Only test rows count: a match with a row that everyone can read would tell what the hidden case holds.
select (
    select v.version from versions v
    where v.dataset_id = :dataset_id and v.version >= s.from_version and v.version < s.to_version and v.has_snapshot
    order by v.version desc limit 1
)
from snapshot_rows s
where s.dataset_id = :dataset_id and s.case_key = :case_key and s.from_version >= s.era
    and s.body_digest = (select body_digest from ({{case_of_key}}) c) and s.split not in ('train', 'validation')
order by s.from_version desc limit 1;

-- name: snapshot_keys
select case_key, split, case when (select exists ({{erasures}}))
    then (select true from ({{erasures}}) e where e.content_id = c.content_id offset 0) end as erased
from ({{next_rows}}) c;

-- name: active_cases
select * from cases where dataset_id = :dataset_id and active;

-- name: next_rows_of_split
{{snapshot}} and (split, case_key) > (:split, :after) and split <= :split order by split, case_key limit :limit;

-- name: snapshot_page_of_split
{{snapshot_page next_rows=next_rows_of_split}};

-- name: draft_export
{{snapshot_page snapshot=active_cases version_contents=draft_contents}};

-- name: draft_export_of_split
{{draft_export next_rows=next_rows_of_split}};
