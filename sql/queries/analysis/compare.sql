-- name: changed_cases
select * from changed_cases(:base_run_id, :run_id, :metric, :split, :tag);
