-- name: run_brief
select id, name, dataset_id, version, status, graders from runs where id = :run_id;

-- name: run_records
select r.id, r.name, r.eval_id, r.dataset_id, r.version, r.content_hash, r.status, r.metadata, r.created_by,
    (select coalesce(u.email, u.name) from users u where u.id = r.created_by) as created_by_name, r.trusted,
    rfc3339(r.started_at) as started_at, rfc3339(r.finished_at) as finished_at, r.summary
from runs r;

-- name: matching_runs
{{run_records}}
where r.eval_id = :eval_id and r.started_at <= :after_time::text::timestamptz
    and coalesce(r.dataset_id = :dataset_id, true) and r.metadata_digests @> :metadata_digests;

-- name: run_page
{{matching_runs}} and (r.started_at, r.id) < (:after_time::text::timestamptz, :after_id)
order by r.started_at desc, r.id desc limit :limit;

-- name: run_get
{{run_records}} where r.id = :run_id;

-- name: run_latest
select id from runs where eval_id = :eval_id and status = 'completed' and coalesce(dataset_id = :dataset_id, true)
    and metadata_digests @> :metadata_digests
order by finished_at desc, id desc limit 1;

-- name: run_base
select find_base(:run_id, :split, :metadata_digests, :earlier);

-- name: run_bases
select base.id, (select name from runs where id = base.id)
from unnest(:run_ids::uuid[]) given, find_base(given, null, :metadata_digests, true) base (id);

-- name: runs_resolved
select resolve_chain(:links, :ids, :names);

-- name: run_page_of_status
{{matching_runs}} and r.status >= :status
    and (r.status, r.started_at, r.id) < (:status, :after_time::text::timestamptz, :after_id)
order by r.status desc, r.started_at desc, r.id desc limit :limit;
