-- name: runs_viewed
select r.id, r.name, r.dataset_id, r.version, r.status, r.graders, ({{declared_graders}}) as declared,
    case when r.test_cases > 0 and not run_is_revealed(r.id) then r.test_cases else 0 end as hidden,
    -- An erasure moves the draft's revision.
    case when exists (select from erased_contents where dataset_id = r.dataset_id offset 0)
        then (select revision from drafts where dataset_id = r.dataset_id) end as erasure
from unnest(:run_ids::uuid[]) given, lateral (select * from runs where id = given offset 0) r;

-- name: metric_keys
select id, array(select distinct metric from metric_totals(id, null)) as keys from unnest(:run_ids::uuid[]) id;
