-- name: own_credentials
select t.id, t.name, t.client_id, t.org_id, o.name as org_name,
    array(select name from credential_organizations(t.id)) as works_in, t.scopes,
    rfc3339(t.created_at) as created_at, rfc3339(t.expires_at) as expires_at
from credentials t left join credential_organizations(:credential_id) o on o.id = t.org_id
where t.user_id = :user_id;

-- name: own_credential_page
{{own_credentials}} and t.kind = :kind and t.revoked_at is null and coalesce(t.expires_at > now(), true)
    and (t.created_at, t.id) < (:after_time::text::timestamptz, :after_id)
order by t.created_at desc, t.id desc limit :limit;

-- name: own_credential_get
{{own_credentials}} and t.id = :id;

-- name: own_credential_revoke
update credentials set revoked_at = coalesce(revoked_at, now()) where id = :id and kind = :kind
returning id, true as revoked;

-- name: own_token_issue
select issue_token(:name, :scopes, make_interval(days => :days), :one_organization, :digest);
