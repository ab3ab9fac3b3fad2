-- name: runs_viewed
with viewed as materialized (
    select r.* from unnest(:run_ids::uuid[]) given,
        lateral (select id, name, dataset_id, version, status, graders, test_cases from runs where id = given offset 0) r
)
select r.id, r.name, r.dataset_id, r.version, r.status, r.graders, ({{declared_graders}}) as declared,
    case when r.test_cases > 0 and not run_is_revealed(r.id) then r.test_cases else 0 end as hidden,
    (
        select sum((select count(*) from erased_contents where dataset_id = dataset))::bigint
        from (select distinct dataset_id from viewed) datasets (dataset)
    ) as erased
from viewed r;

-- name: metric_keys
select id, array(select distinct metric from metric_totals(id, null)) as keys from unnest(:run_ids::uuid[]) id;
