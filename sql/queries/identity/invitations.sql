-- name: member_by_email
select u.id from (select id from users where email = :email and not is_service offset 0) u
where exists (select from memberships where org_id = :org_id and user_id = u.id offset 0);

-- name: require_inviter
select require_inviter();

-- name: invitation_page
select t.id, t.email, t.role, t.invited_by, rfc3339(t.created_at) as created_at, rfc3339(t.expires_at) as expires_at
from invitations t
where t.expires_at > now() and t.created_at <= :after_time::text::timestamptz
    and (t.created_at, t.id) < (:after_time::text::timestamptz, :after_id)
order by t.created_at desc, t.id desc limit :limit;

-- name: invitation_replace
delete from invitations where org_id = :org_id and email = :email;

-- name: invitation_create
with t as (
    insert into invitations (email, role, expires_at)
    values (:email, :new_role, now() + make_interval(days => :days))
    returning *
), link as (
    insert into invitation_links (digest, invitation_id) select :digest, id from t
)
select t.id, t.email, t.role, t.invited_by, rfc3339(t.created_at) as created_at, rfc3339(t.expires_at) as expires_at from t;

-- name: invitation_revoke
delete from invitations where org_id = :org_id and id = :id returning email;
