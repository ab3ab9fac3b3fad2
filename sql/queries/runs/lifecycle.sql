-- name: run_by_name
select run.*, (select values_digest from runs where id = run.id), is_trusted() as caller_is_trusted
from ({{run_records}} where r.eval_id = :eval_id and r.name = :name) run;

-- name: run_create
insert into runs (
    eval_id, dataset_id, version, name, content_hash, metadata, metadata_digests, values_digest, started_at, start_stated,
    trusted
)
values (
    :eval_id, :dataset_id, :version, :name, :content_hash, :metadata, :metadata_digests, :values_digest,
    coalesce(:started_at, clock_timestamp()), :started_at::timestamptz is not null, is_trusted() and not :blind
)
on conflict do nothing;

-- name: run_check_test
select check_test_run(:run_id);

-- name: run_lock
select dataset_id, version, content_hash is not null as has_snapshot, graders, started_at, start_stated
from lock_run(:run_id);

-- name: run_finish
update runs set status = :status, finished_at = coalesce(:finished_at, greatest(clock_timestamp(), started_at))
where id = :run_id;

-- name: run_store_summary
update runs set summary = :summary where id = :run_id;

-- name: run_delete
delete from runs where id = :run_id returning name, dataset_id, version, status;
