-- name: oauth_client_save
-- A client that introduced itself has a day to be used. A metadata document replaces its earlier reading.
with saved as (
    insert into oauth_clients as c (client_id, origin, kind, name, scopes, redirect_uris, expires_at)
    values (:client_id, :origin, :kind, :name, :scopes, :redirect_uris, now() + interval '1 day')
    on conflict (client_id) do update
    set name = excluded.name, scopes = excluded.scopes, redirect_uris = excluded.redirect_uris,
        expires_at = greatest(c.expires_at, excluded.expires_at)
    where c.origin = 'document'
    returning client_id
)
insert into oauth_client_secrets select client_id, :digest from saved where :digest::bytea is not null;
