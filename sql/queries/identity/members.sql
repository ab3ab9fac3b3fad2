-- name: people_of_org
-- Service accounts are managed as OAuth clients.
select t.id, u.email, u.name, u.vouching_org_id is null as email_confirmed, t.role, rfc3339(t.created_at) as created_at
from (select user_id as id, role, created_at from memberships where org_id = :org_id) t,
    lateral (select * from users where id = t.id offset 0) u
where not u.is_service;

-- name: member_page
{{people_of_org}} and t.created_at >= :after_time::text::timestamptz
    and (t.created_at, t.id) > (:after_time::text::timestamptz, :after_id)
order by t.created_at, t.id limit :limit;

-- name: member_get
{{people_of_org}} and t.id = :member_id;

-- name: member_update
update memberships set role = :new_role where org_id = :org_id and user_id = :member_id;

-- name: member_remove
delete from memberships where org_id = :org_id and user_id = :member_id;
