-- name: snapshot
select * from snapshot_rows where dataset_id = :dataset_id and from_version <= :version and to_version > :version;

-- name: next_rows
{{snapshot}} and case_key > :after order by case_key limit :limit;

-- name: snapshot_page
select c.case_key, c.split, c.tags, c.input::json, c.expected::json, c.metadata::json,
    c.bytes is null as redacted_held_out
from (
    select c.case_key, c.split, c.tags, content.*,
        coalesce(sum(bytes) over (rows between unbounded preceding and 2 preceding), 0) as bytes_before
    from ({{next_rows}}) c
    left join lateral (
        {{wanted_content draft_contents=version_contents}} where id = c.content_id and not (held_out and :redact) offset 0
    ) content on true
) c
where bytes_before <= :max_bytes;

-- name: snapshot_keys
select case_key, split from ({{next_rows}}) c;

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
