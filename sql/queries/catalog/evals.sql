-- name: declared_graders
select graders from evals where id = :eval_id;

-- name: eval_records
select t.id, t.agent_id, t.name, t.description, t.graders, (
    select to_json(latest) from (
        {{run_records}} where r.eval_id = t.id and r.status = 'completed' order by r.finished_at desc, r.id desc limit 1
    ) latest
) as latest_run, rfc3339(t.created_at) as created_at, rfc3339(t.updated_at) as updated_at
from evals t;

-- name: eval_page
{{eval_records}} where agent_id = :agent_id and t.created_at >= :after_time::text::timestamptz
    and (t.created_at, t.id) > (:after_time::text::timestamptz, :after_id)
order by t.created_at, t.id limit :limit;

-- name: eval_get
{{eval_records}} where id = :eval_id;

-- name: eval_create
insert into evals (agent_id, name, description, graders) values (:agent_id, :name, :description, :graders) returning id;

-- name: eval_lock
select name, description, graders, rfc3339(t.updated_at) as updated_at
from evals t where id = :eval_id for no key update;

-- name: eval_update
update evals set name = :name, description = :description, graders = :graders, updated_at = moment_after(updated_at)
where id = :eval_id;
