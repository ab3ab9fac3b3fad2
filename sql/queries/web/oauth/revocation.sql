-- name: oauth_grant_by_access_token
select c.id as credential_id, c.client_id, t.scopes from tokens t join credentials c on c.id = t.credential_id
where t.digest = :digest and c.kind = 'oauth';

-- name: oauth_access_token_revoke
delete from tokens where digest = :digest;
