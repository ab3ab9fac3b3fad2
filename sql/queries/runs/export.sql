-- name: results_export
-- json_agg would put line breaks between the labels.
select r.case_key, r.trial, r.split, r.status, r.scores, r.output::json, r.error::json, r.latency_ms, r.cost_usd,
    r.tokens, r.assertions::json, r.events::json, r.status is null as redacted_held_out, r.erased,
    case when exists (select from labels where dataset_id = run.dataset_id and case_key = r.case_key offset 0) then (
        select array_to_json(array_agg(l)) from ({{run_labels}} and seen.case_key = r.case_key and seen.trial = r.trial) l
    ) end as labels
from (select dataset_id from runs where id = :run_id offset 0) run, (
    select r.*, content.*, coalesce(sum(bytes) over (rows between unbounded preceding and 1 preceding), 0) as bytes_before
    from ({{next_results}}) r left join lateral (
        select output, error, assertions, events, erased,
            octet_length(output) + octet_length(error) + octet_length(assertions) + octet_length(events) as bytes
        from result_contents
        where r.status is not null and run_id = :run_id and case_key = r.case_key and trial = r.trial offset 0
    ) content on true
) r
where bytes_before <= :max_bytes;
