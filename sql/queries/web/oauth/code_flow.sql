-- name: oauth_consent
insert into oauth_grants (credential_id, code_digest, code_challenge, redirect_uri)
select made, :digest, :code_challenge, :redirect_uri
from record_consent(:session_id, :client_id, :org_id, :scopes, :seconds) made where made is not null;

-- name: oauth_live_grants
select c.id as credential_id, c.client_id, c.scopes, g.code_challenge, g.redirect_uri,
    g.family_digest is not null as redeemed
from oauth_grants g join credentials c on c.id = g.credential_id
where c.revoked_at is null and c.expires_at > now();

-- name: oauth_grant_by_code
{{oauth_live_grants}} and g.code_digest = :digest for no key update;

-- name: oauth_code_redeem
update oauth_grants set family_digest = :digest where credential_id = :credential_id;
