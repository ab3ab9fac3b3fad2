-- name: overview_page
-- An agent without evals has one row. An eval's headline is its latest run's pass rate or, without one, first grader.
select a.id as agent_id, a.name as agent_name, a.description as agent_description,
    e.id as eval_id, e.name, e.description, latest.grader, coalesce(latest.is_pass_rate, false) as is_pass_rate, (
        select coalesce(json_agg(recent), '[]') from (
            select p.run_id, p.run_name, rfc3339(p.finished_at) as finished_at, p.dataset_id, p.version, p.grader,
                p.n, p.mean, p.ci_low, p.ci_high, p.cases_hash
            from trend_points p
            where p.eval_id = e.id and p.split = 'all' and p.grader = latest.grader and p.dataset_id = latest.dataset_id
            order by p.finished_at desc, p.run_id desc limit :points
        ) recent
    ) as points
from (
    select id, name, description from agents where name >= :after_agent order by name limit :limit + 1
) a
left join lateral (
    select id, name, description from evals
    where agent_id = a.id and name > case when a.name = :after_agent then :after_eval else '' end
    order by name limit :limit
) e on true
left join lateral (
    select grader, is_pass_rate, dataset_id from trend_points
    where eval_id = e.id and split = 'all' and (finished_at, run_id) = (
        select finished_at, run_id from trend_points where eval_id = e.id and split = 'all'
        order by finished_at desc, run_id desc limit 1
    )
    order by is_pass_rate desc, rank desc limit 1
) latest on true
where e.id is not null or a.name <> :after_agent
order by a.name, e.name limit :limit;

-- name: result_samples
select case_key, trial, status, scores, output::raw_json, error::raw_json, input::raw_json, expected::raw_json, redacted_held_out, erased
from (
    select r.case_key, r.trial, r.status, r.scores, evidence.output, evidence.error, evidence.erased, c.input, c.expected,
        evidence.bytes is null as redacted_held_out,
        coalesce(sum(evidence.bytes + coalesce(c.bytes, 0)) over (rows between unbounded preceding and 2 preceding), 0)
            as bytes_before
    from unnest(:case_keys::text[]) wanted_key, lateral (
        select * from (
            select case_key, trial, status, scores, latency_ms, cost_usd, content_id from results
            where run_id = :run_id and case_key = wanted_key
            union all
            -- A hidden case gives its first trial.
            select case_key, trial, status, scores, latency_ms, cost_usd, content_id
            from listed_results(:run_id, null, wanted_key, 0, 1)
            where case_key = wanted_key and status is null
        ) trials
        order by
            metric_value(:metric, status, scores::jsonb, latency_ms, cost_usd)
                * case when case_key = any(:lowest::text[]) then 1 else -1 end,
            trial
        limit 1
    ) r
    left join lateral (
        select case when :want_output then output end as output, case when :want_error then error end as error,
            octet_length(output) * :want_output::int + octet_length(error) * :want_error::int as bytes, erased
        from result_contents where run_id = :run_id and case_key = r.case_key and trial = r.trial offset 0
    ) evidence on true
    left join lateral ({{wanted_content}} where id = r.content_id offset 0) c on true
) r
where bytes_before <= :max_bytes;

-- name: result_trials
select listed.trial, listed.status, (
    select coalesce(json_agg(grader), '[]') from results r, json_array_elements_text(r.failed_graders) grader
    where r.run_id = :run_id and r.case_key = listed.case_key and r.trial = listed.trial
        -- Where lower is better, a score of 0 is no failure.
        and (grader <> all (:lower_is_better::text[]) or (r.scores ->> grader)::float8 is distinct from 0)
) as failed_graders
from listed_results(:run_id, null, :case_key, :after, :limit) listed where listed.case_key = :case_key;
