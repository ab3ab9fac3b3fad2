-- name: agent_records
select t.id, t.name, t.description, rfc3339(t.created_at) as created_at, rfc3339(t.updated_at) as updated_at
from agents t;

-- name: agent_page
{{agent_records}}
where t.created_at >= :after_time::text::timestamptz
    and (t.created_at, t.id) > (:after_time::text::timestamptz, :after_id)
order by t.created_at, t.id limit :limit;

-- name: agent_get
{{agent_records}} where id = :agent_id;

-- name: agent_create
insert into agents as t (name, description) values (:name, :description)
returning t.id, t.name, t.description, rfc3339(t.created_at) as created_at, rfc3339(t.updated_at) as updated_at;

-- name: agent_lock
{{agent_get}} for no key update;

-- name: agent_update
update agents set name = :name, description = :description, updated_at = moment_after(updated_at) where id = :agent_id;
