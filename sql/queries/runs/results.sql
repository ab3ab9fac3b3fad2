-- name: next_results
select * from listed_results(:run_id, :split, :after_key, :after_trial, :limit);

-- name: next_results_of_status
-- One short index range for each split wanted, merged. Each is written as a range, so that only the index led by
-- those columns can give its order.
select r.* from unnest(:splits::text[]) wanted_split, lateral (
    select * from results
    where run_id = :run_id and split = wanted_split and status <= :status
        and (status, case_key, trial) > (:status, :after_key, :after_trial)
    order by status, case_key, trial limit :limit
) r
order by r.case_key, r.trial limit :limit;

-- name: next_results_matching
-- Where lower is better, a score of 0 is no failure.
select * from results
where run_id = :run_id and (case_key, trial) > (:after_key, :after_trial) and split = any (:splits::text[])
    and coalesce(status = :status, true) and (not :failing or status in ('failed', 'error'))
    and (:tag::text is null or tags::jsonb ? :tag)
    and (:grader::text is null or failed_graders::jsonb ? :grader and (
        :grader <> all (:lower_is_better::text[]) or (scores ->> :grader)::float8 is distinct from 0
    ))
order by case_key, trial limit :limit;

-- name: result_page
select run.id as run_id, run.dataset_id, r.case_key, r.trial, r.split, r.status, r.scores, r.output::raw_json,
    r.error::raw_json, r.latency_ms, r.cost_usd, r.tokens, r.status is null as redacted_held_out, r.erased
from (select id, dataset_id from runs where id = :run_id offset 0) run, (
    select r.*, content.*, coalesce(sum(bytes) over (rows between unbounded preceding and 2 preceding), 0) as bytes_before
    from ({{next_results}}) r left join lateral (
        select case when :want_output then output end as output, case when :want_error then error end as error,
            octet_length(output) * :want_output::int + octet_length(error) * :want_error::int as bytes, erased
        from result_contents
        where r.status is not null and run_id = :run_id and case_key = r.case_key and trial = r.trial offset 0
    ) content on true
) r
where bytes_before <= :max_bytes;

-- name: result_page_of_status
{{result_page next_results=next_results_of_status}};

-- name: result_page_matching
{{result_page next_results=next_results_matching}};

-- name: result_cases
select case_key, tags, input::raw_json, expected::raw_json from (
    select r.case_key, r.tags, c.input, c.expected,
        coalesce(sum(c.bytes) over (rows between unbounded preceding and 2 preceding), 0) as bytes_before
    from unnest(:case_keys::text[]) wanted_key, lateral (
        select case_key, tags, content_id from results where run_id = :run_id and case_key = wanted_key limit 1
    ) r
    left join lateral ({{wanted_content}} where id = r.content_id offset 0) c on true
) r
where bytes_before <= :max_bytes;

-- name: result_get
-- A hidden result has no content_id, so the case is read only beside a readable result.
select :run_id::uuid as run_id, :dataset_id::uuid as dataset_id, r.case_key, r.trial, r.split, r.status, r.scores,
    content.output::raw_json, content.error::raw_json, r.latency_ms, r.cost_usd, r.tokens,
    r.status is null as redacted_held_out, c.input::raw_json, c.expected::raw_json, content.erased
from listed_results(:run_id, null, :case_key, coalesce(:trial, 1) - 1, 1) r
left join lateral (
    select output, error, erased from result_contents
    where run_id = :run_id and case_key = r.case_key and trial = r.trial offset 0
) content on true
left join lateral (select input, expected from case_contents where id = r.content_id offset 0) c on true
where r.case_key = :case_key and coalesce(r.trial = :trial, true);

-- name: result_evidence
-- A list of more than :most bytes is not read.
select octet_length(assertions) as assertions_bytes, octet_length(events) as events_bytes,
    case when octet_length(assertions) <= :most then assertions end as assertions,
    case when octet_length(events) <= :most then events end as events
from result_contents where run_id = :run_id and case_key = :case_key and trial = :trial;

-- name: run_labels
-- Each result's labels come newest first.
select l.passed, l.category, l.comment, (select coalesce(u.email, u.name) from users u where u.id = l.user_id) as author,
    rfc3339(l.created_at) as created_at
from (select dataset_id from runs where id = :run_id offset 0) its_run, results seen,
    lateral (select * from labels_of(its_run.dataset_id, :run_id, seen.case_key, seen.trial, seen.body_digest) offset 0) l
where seen.run_id = :run_id;

-- name: result_labels
{{run_labels}} and seen.case_key = :case_key and seen.trial = :trial limit :limit;
