-- name: client_records
select t.client_id, t.name, t.kind, t.scopes, t.redirect_uris,
    (select m.role from memberships m where m.user_id = t.service_user_id) as role,
    rfc3339(t.created_at) as created_at, rfc3339(t.revoked_at) as revoked_at
from oauth_clients t;

-- name: client_page
{{client_records}}
where t.org_id = :org_id and (t.created_at, t.client_id) < (:after_time::text::timestamptz, :after_client)
order by t.created_at desc, t.client_id desc limit :limit;

-- name: client_get
{{client_records}} where t.client_id = :client_id;

-- name: client_create
select issue_client(:client_id, :kind, :name, :scopes, :redirect_uris, :role, :digest);

-- name: client_rotate
select rotate_client_secret(:client_id, :digest);

-- name: client_revoke
select revoke_client(:client_id);

-- name: client_caller_expires
select is_expiring_token();
