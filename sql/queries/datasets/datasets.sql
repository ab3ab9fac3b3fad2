-- name: dataset_records
select t.id, t.eval_id, t.name, t.description, t.metadata, t.archived, t.max_test_runs,
    (select v.version from versions v where v.dataset_id = t.id order by v.version desc limit 1) as latest_version,
    (select to_json(counts) from (select train, validation, test from drafts where dataset_id = t.id) counts)
        as case_counts,
    (select revision from drafts where dataset_id = t.id) as draft_revision,
    rfc3339(t.created_at) as created_at, rfc3339(t.updated_at) as updated_at
from datasets t;

-- name: dataset_page
{{dataset_records}} where eval_id = :eval_id and t.created_at >= :after_time::text::timestamptz
    and (t.created_at, t.id) > (:after_time::text::timestamptz, :after_id)
order by t.created_at, t.id limit :limit;

-- name: dataset_get
{{dataset_records}} where id = :dataset_id;

-- name: dataset_create
insert into datasets (eval_id, name, description, metadata, max_test_runs)
values (:eval_id, :name, :description, :metadata, :max_test_runs) returning id;

-- name: dataset_lock
select name, description, metadata, archived, max_test_runs, rfc3339(t.updated_at) as updated_at
from datasets t where id = :dataset_id for no key update;

-- name: dataset_update
update datasets
set name = :name, description = :description, metadata = :metadata, archived = :archived,
    max_test_runs = :max_test_runs, updated_at = moment_after(updated_at)
where id = :dataset_id;

-- name: draft_lock
select edit_draft(:dataset_id);
