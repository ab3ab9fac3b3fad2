-- name: cases_stored
select c.case_key, c.split, c.active, c.has_metadata, c.digest, c.body_digest,
    c.split = 'test' and not exists ({{draft_contents}} where id = c.content_id offset 0) as hidden
from unnest(:case_key::text[]) wanted (case_key),
    lateral (select * from cases where dataset_id = :dataset_id and case_key = wanted.case_key offset 0) c;

-- name: incoming_cases
-- The request role may not read back the content that it stores, so each content's id is drawn first.
select *, case when input is not null then nextval('content_ids') end as content_id
from (
    select unnest(:case_key::text[]) as case_key, unnest(:folded_key::text[]) as folded_key,
        unnest(:split::text[]) as split, unnest(:tags::text[]) as tags, unnest(:active::boolean[]) as active,
        unnest(:digest::bytea[]) as digest, unnest(:input::text[]) as input, unnest(:expected::text[]) as expected,
        unnest(:metadata::text[]) as metadata, unnest(:folded_text::text[]) as folded_text,
        unnest(:has_metadata::boolean[]) as has_metadata, unnest(:body_digest::bytea[]) as body_digest,
        unnest(:input_digest::bytea[]) as input_digest, unnest(:normal_input_digest::bytea[]) as normal_input_digest,
        unnest(:expected_digest::bytea[]) as expected_digest
) given;

-- name: draft_edition
select edition from drafts where dataset_id = :dataset_id;

-- name: cases_insert
with incoming as materialized ({{incoming_cases}}), contents as (
    insert into case_contents (
        org_id, id, dataset_id, held_out, case_key, body_digest, input, expected, metadata, folded_text
    )
    select :org_id, content_id, :dataset_id, split = 'test', case_key, body_digest, input, expected, metadata, folded_text
    from incoming where input is not null
)
insert into cases as c (
    org_id, dataset_id, edition, content_id, case_key, folded_key, split, tags, active, has_metadata,
    digest, body_digest, input_digest, normal_input_digest, expected_digest
)
select :org_id, :dataset_id, ({{draft_edition}}), content_id, case_key, folded_key, split, tags::json, active,
    has_metadata, digest, body_digest, input_digest, normal_input_digest, expected_digest
from incoming;

-- name: case_insert
-- It takes the lock too, so that adding a case is one round trip. No version has a new key, so none reveals it.
{{cases_insert draft_edition=draft_lock}}
returning c.id, c.case_key, c.split, c.tags, c.active, c.split = 'test' as redacted_held_out,
    rfc3339(c.created_at) as created_at, rfc3339(c.updated_at) as updated_at;

-- name: incoming_replacements
-- A case that brings no content keeps what it has.
select i.case_key, i.folded_key, i.split, i.tags, i.active, i.digest, i.input, i.expected, i.metadata, i.folded_text,
    coalesce(i.content_id, was.content_id) as content_id, coalesce(i.has_metadata, was.has_metadata) as has_metadata,
    coalesce(i.body_digest, was.body_digest) as body_digest, coalesce(i.input_digest, was.input_digest) as input_digest,
    coalesce(i.normal_input_digest, was.normal_input_digest) as normal_input_digest,
    coalesce(i.expected_digest, was.expected_digest) as expected_digest
from ({{incoming_cases}}) i,
    lateral (select * from cases where dataset_id = :dataset_id and case_key = i.case_key offset 0) was;

-- name: cases_update
-- Every row conflicts. A conflict is always found through the key, whereas a join may be planned as a scan.
{{cases_insert incoming_cases=incoming_replacements}}
on conflict (org_id, dataset_id, case_key) do update
set edition = excluded.edition, updated_at = moment_after(c.updated_at),
    split = excluded.split, tags = excluded.tags, active = excluded.active, digest = excluded.digest,
    content_id = excluded.content_id, has_metadata = excluded.has_metadata, body_digest = excluded.body_digest,
    input_digest = excluded.input_digest, normal_input_digest = excluded.normal_input_digest,
    expected_digest = excluded.expected_digest;
