-- name: cases_across_runs
select case_key, split, tags, means, ran
from (
    select distinct on (case_key) case_key, split, tags, case_fingerprint from results
    where run_id = :run_id and case_key > :after_key and split = any (:splits::text[])
        and (:tag::text is null or tags::jsonb ? :tag)
    order by case_key, trial
) own, lateral (
    select array_agg(mean) as means, array_agg(ran) as ran,
        has_changed(min(mean), 0, max(mean)) or count(mean) between 1 and count(*) - 1 as differs
    from unnest(:run_ids::uuid[]) other, lateral (
        select avg(metric_value(:metric, status, scores::jsonb, latency_ms, cost_usd)) as mean, count(*) > 0 as ran
        from results where run_id = other and case_key = own.case_key and case_fingerprint = own.case_fingerprint
    ) cell
) cells
where differs or not :differing order by case_key limit :limit;
