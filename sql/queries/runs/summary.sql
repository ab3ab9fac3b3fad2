-- name: run_version_counts
select (select v.case_counts from versions v where v.dataset_id = r.dataset_id and v.version = r.version)
from runs r where r.id = :run_id;

-- name: summary_totals
select * from run_totals(:run_id);

-- name: summary_passes
select * from pass_totals(:run_id);

-- name: metric_totals
select * from metric_totals(:run_id, :metric);
