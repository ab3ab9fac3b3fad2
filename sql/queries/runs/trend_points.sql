-- name: trend_record
insert into trend_points (
    eval_id, run_id, run_name, dataset_id, version, finished_at,
    split, rank, grader, is_pass_rate, listed, n, mean, ci_low, ci_high, cases_hash
)
select r.eval_id, r.id, r.name, r.dataset_id, r.version, r.finished_at, p.*
from runs r, json_to_recordset(:points) p (
    split text, rank int, grader text, is_pass_rate boolean, listed boolean,
    n int, mean float8, ci_low float8, ci_high float8, cases_hash text
)
where r.id = :run_id;
