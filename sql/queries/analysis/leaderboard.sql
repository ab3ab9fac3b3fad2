-- name: runs_to_rank
-- Newest first: those that are named or else every completed one.
select id, name, dataset_id, status from (
    select * from runs
    where :run_ids::uuid[] is null and eval_id = :eval_id and status = 'completed'
        and coalesce(dataset_id = :dataset_id, true)
    union all
    select r.* from unnest(:run_ids) given, lateral (select * from runs where id = given offset 0) r
    offset 0
) r
where metadata_digests @> :metadata_digests order by finished_at desc, id desc;

-- name: ranked_totals
select id, t.*, split = 'test' as is_test from unnest(:run_ids::uuid[]) id, metric_totals(id, :metric) t
where coalesce(split = :split, true);

-- name: ranked_totals_of_tag
select id, t.*, false as is_test from unnest(:run_ids::uuid[]) id, tag_totals(id, :metric, :split, :tag) t;

-- name: against_best
select id, (totals).*
from unnest(:run_ids::uuid[]) id, pair_totals(:best, id, array[:metric::text], :split, :tag, false);

-- name: ranked_costs
select (entry ->> 'cost_usd')::float8 as cost_usd,
    (select sum(total) / sum(n) from metric_totals(given, 'cost_usd') where coalesce(split = :split, true))
        as cost_per_case_usd,
    (entry -> 'latency_ms' ->> 'p50')::float8 as latency_p50_ms
from unnest(:run_ids::uuid[]) given,
    lateral (select summary -> coalesce(:split::text, 'all') as entry from runs where id = given offset 0) r;

-- name: ranked_costs_of_tag
select cost.trial_total as cost_usd, cost.total / cost.n as cost_per_case_usd,
    (select median from tag_totals(id, 'latency_ms', :split, :tag)) as latency_p50_ms
from unnest(:run_ids::uuid[]) id left join lateral tag_totals(id, 'cost_usd', :split, :tag) cost on true;
