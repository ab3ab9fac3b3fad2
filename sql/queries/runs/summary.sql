-- name: run_version_counts
select (select v.case_counts from versions v where v.dataset_id = r.dataset_id and v.version = r.version)
from runs r where r.id = :run_id;

-- name: summary_totals
select * from run_totals(:run_id);

-- name: summary_passes
select * from pass_totals(:run_id);

-- name: metric_totals
select * from metric_totals(:run_id, :metric);

-- name: erased_and_not_run
select s.split, count(*) as cases
from (select * from runs where id = :run_id and content_hash is not null offset 0) r,
    lateral (select * from erased_contents where dataset_id = r.dataset_id offset 0) e,
    lateral (
        select split from snapshot_rows
        where dataset_id = r.dataset_id and case_key = e.case_key and content_id = e.content_id
            and from_version <= r.version and to_version > r.version
            and era = (select era from versions where dataset_id = r.dataset_id and version = r.version)
        offset 0
    ) s
where not exists (select from listed_results(r.id, null, e.case_key, 0, 1) listed where listed.case_key = e.case_key)
group by s.split;
