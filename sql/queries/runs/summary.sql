-- name: run_version_counts
select (select v.case_counts from versions v where v.dataset_id = r.dataset_id and v.version = r.version)
from runs r where r.id = :run_id;

-- name: summary_totals
select coalesce(split, 'all') as split,
    count(*) filter (where status = 'passed') as passed, count(*) filter (where status = 'failed') as failed,
    count(*) filter (where status = 'error') as error, count(*) filter (where status = 'skipped') as skipped,
    count(*) filter (where status = 'completed') as completed,
    percentile_cont(array[0.5, 0.95]) within group (order by latency_ms) as latency,
    sum(cost_usd::numeric)::float8 as cost_usd
from results where run_id = :run_id group by rollup (split);

-- name: summary_tallies
-- How many cases passed how many of their judged trials.
select split, passed, trials, count(*) as cases, bit_xor(fingerprint) as fingerprint
from (
    select min(split) as split, min(case_fingerprint) as fingerprint,
        count(*) filter (where status = 'passed') as passed,
        count(*) filter (where status in ('passed', 'failed', 'error')) as trials
    from results where run_id = :run_id group by case_key
) by_case
group by split, passed, trials;

-- name: summary_graders
select coalesce(split, 'all') as split, grader, count(*) as n, avg(mean) as mean, stddev_samp(mean) as deviation,
    bool_and(mean in (0, 1)) as binary, bool_and(rate) as rate, bit_xor(fingerprint) as fingerprint
from (
    select split, grader, min(case_fingerprint) as fingerprint, avg(score) as mean, bool_and(score in (0, 1)) as rate
    from (
        select r.split, r.case_key, r.case_fingerprint, s.key collate "C" as grader, s.value::float8 as score
        from results r, json_each_text(r.scores) s where r.run_id = :run_id offset 0
    ) scored
    group by case_key, grader, split
) by_case
group by grader, rollup (split) order by grader;
