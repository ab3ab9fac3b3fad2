-- name: oauth_client
-- The lock makes a rotation or a revocation wait for this request, or this request for it.
select client_id, origin, org_id, kind, name, scopes, redirect_uris, service_user_id from oauth_clients
where client_id = :client_id and revoked_at is null for key share;

-- name: oauth_client_secret
select digest from oauth_client_secrets where client_id = :client_id;

-- name: oauth_client_used
-- Clients keep their id long after a grant ends, and cope badly with losing it. At most one write a day.
update oauth_clients set expires_at = now() + interval '401 days'
where client_id = :client_id and expires_at < now() + interval '400 days';

-- name: oauth_grant_usable
select grant_is_usable(:credential_id);

-- name: oauth_grant_end
select end_grant(:credential_id, :reason);

-- name: oauth_access_token_issue
-- A grant keeps only its newest tokens, however often it asks.
with dropped as (
    delete from tokens where digest in (
        select digest from tokens where digest = any(array(
            select digest from tokens where credential_id = :credential_id
            order by expires_at desc offset :most::integer - 1
        )) for update skip locked
    )
)
insert into tokens (digest, credential_id, kind, scopes, expires_at)
values (:digest, :credential_id, 'bearer', :scopes, clock_timestamp() + make_interval(secs => :seconds));

-- name: oauth_refresh_token_issue
with renewed as (
    update credentials set expires_at = now() + make_interval(days => :days) where id = :credential_id
), dropped as (
    delete from oauth_refresh_tokens
    where credential_id = :credential_id and (spent_at < now() - make_interval(secs => :grace) or digest in (
        select digest from oauth_refresh_tokens where credential_id = :credential_id
        order by created_at desc offset :most::integer - 1
    ))
)
insert into oauth_refresh_tokens (credential_id, digest) values (:credential_id, :digest);
