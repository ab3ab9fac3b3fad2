-- name: trend_page
select p.run_id, p.run_name, rfc3339(p.finished_at) as finished_at, p.dataset_id, p.version, p.grader,
    p.n, p.mean, p.ci_low, p.ci_high, p.cases_hash, p.rank
from trend_points p
where p.eval_id = :eval_id and p.split = :split
    and (p.finished_at, p.run_id, p.rank) < (:after_time::text::timestamptz, :after_id, :after_rank)
    and coalesce(p.grader = :grader, p.listed) and coalesce(p.dataset_id = :dataset_id, true)
    and (cardinality(:metadata_digests::bytea[]) = 0
        or (select metadata_digests @> :metadata_digests from runs where id = p.run_id))
order by p.finished_at desc, p.run_id desc, p.rank desc limit :limit;
