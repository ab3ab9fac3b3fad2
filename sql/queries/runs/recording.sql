-- name: run_set_graders
update runs set graders = :graders where id = :run_id;

-- name: results_stored
-- For each result, in order: its case's split (in the snapshot or, without one, in this run), and whether it is stored.
select
    case when :has_snapshot
        then (select split from ({{snapshot}}) s where case_key = given.case_key)
        else (select split from listed_results(:run_id, null, given.case_key, 0, 1) r where r.case_key = given.case_key)
    end as split, resent
from rows from (unnest(:case_key::text[]), is_resent(:run_id, :case_key, :trial, :digest)) given (case_key, resent);

-- name: results_insert
-- Without a snapshot nothing is known of a case's body, so its digest matches only within that version.
with incoming as materialized (
    select given.*, coalesce(s.split, given.stated_split) as split, s.content_id, coalesce(s.tags, '[]') as tags,
        coalesce(s.body_digest, sha256(uuid_send(:dataset_id) || int4send(:version))) as body_digest,
        (select exists ({{erasures}})) and exists ({{erasures}} and content_id = s.content_id offset 0) as erased
    from (
        select unnest(:case_key::text[]) as case_key, unnest(:trial::int[]) as trial,
            unnest(:split::text[]) as stated_split, unnest(:status::text[]) as status,
            unnest(:latency_ms::float8[]) as latency_ms, unnest(:cost_usd::float8[]) as cost_usd,
            unnest(:digest::bytea[]) as digest, unnest(:scores::text[]) as scores,
            unnest(:failed_graders::text[]) as failed_graders, unnest(:tokens::text[]) as tokens,
            unnest(:output::text[]) as output, unnest(:error::text[]) as error,
            unnest(:assertions::text[]) as assertions, unnest(:events::text[]) as events
    ) given
    left join lateral (
        {{snapshot}} and :has_snapshot and case_key = given.case_key offset 0
    ) s on true
), contents as (
    insert into result_contents (
        org_id, run_id, dataset_id, version, case_key, trial, held_out, erased, output, error, assertions, events
    )
    -- A harness that had the case before it was erased may still send its result, which could quote it.
    select :org_id, :run_id, :dataset_id, :version, case_key, trial, split = 'test', erased,
        case when erased then 'null' else output end, case when erased then 'null' else error end,
        case when erased then '[]' else assertions end, case when erased then '[]' else events end
    from incoming
)
insert into results (
    org_id, run_id, case_key, trial, split, status, latency_ms, cost_usd, digest, scores, failed_graders, tokens,
    tags, content_id, body_digest, case_fingerprint
)
select :org_id, :run_id, case_key, trial, split, status, latency_ms, cost_usd, digest, scores::json,
    failed_graders::json, tokens::json, tags, content_id, body_digest, case_fingerprint(case_key, body_digest)
from incoming;
