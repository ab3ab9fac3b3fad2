-- What people have granted to OAuth clients. A grant is a row of `credentials`, and its access tokens are in `tokens`.

-- One consent. The row outlives its code, so that a second use of the code is recognized while the grant lasts.
create table oauth_grants (
    credential_id uuid primary key references credentials on delete cascade,
    code_digest bytea not null unique,
    code_challenge text not null,
    redirect_uri text,
    -- Every refresh token of a grant starts with the same secret. Null until the code is redeemed.
    family_digest bytea unique
);
alter table oauth_grants enable row level security;
grant select, insert, update, delete on oauth_grants to ax_auth;
create policy sign_in on oauth_grants to ax_auth using (true);

-- Only the refresh tokens that still work. Any other that starts with the grant's secret is being used again.
create table oauth_refresh_tokens (
    credential_id uuid not null references oauth_grants on delete cascade,
    digest bytea not null,
    created_at timestamptz not null default clock_timestamp(),
    spent_at timestamptz,
    primary key (credential_id, digest)
);
alter table oauth_refresh_tokens enable row level security;
grant select, insert, update, delete on oauth_refresh_tokens to ax_auth;
create policy sign_in on oauth_refresh_tokens to ax_auth using (true);

-- Whether the grant can still act in at least one organization.
create function grant_is_usable(credential uuid) returns boolean
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    return (identify(credential)).id is not null and exists (select from credential_organizations(credential));
end $$;
revoke execute on function grant_is_usable from public;
grant execute on function grant_is_usable to ax_auth;

-- The signed-in person's organizations, and whether each accepts the client.
create function consent_organizations(browser_session uuid, client_org uuid)
returns table (id uuid, name text, role text, takes_client boolean)
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    perform identify(browser_session);
    return query
    select own.id, own.name, own.role, coalesce(own.id = client_org, not o.own_clients_only)
    from credential_organizations(browser_session) own
    join organizations o on o.id = own.id
    order by own.name;
end $$;
revoke execute on function consent_organizations from public;
grant execute on function consent_organizations to ax_auth;

-- Makes the grant and its audit record. Returns null if the session or the client may not act in that organization.
create function record_consent(browser_session uuid, client text, org uuid, granted text[], seconds integer)
returns uuid language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    made credentials;
begin
    -- It inherits authorized_at, so a session from before a removal cannot get round it through a new grant.
    insert into credentials (kind, user_id, org_id, name, scopes, client_id, client_org_id, authorized_at, expires_at)
    select 'oauth', s.user_id, org, c.name, granted, c.client_id, c.org_id, s.authorized_at,
        now() + make_interval(secs => seconds)
    from credentials s, oauth_clients c
    where s.id = browser_session and s.kind = 'session' and s.revoked_at is null and granted <@ s.scopes
        and c.client_id = client
    returning * into made;
    perform admit(identify(made.id), org, null);
    insert into audit_log (action, details)
    values ('app_connected', json_build_object('name', made.name, 'scopes', granted));
    return made.id;
exception when sqlstate 'AX000' then
    return null;  -- OAuth tells the client of a refusal in its own way, by a redirect.
end $$;
revoke execute on function record_consent from public;
grant execute on function record_consent to ax_auth;

-- Revokes a grant on the authorization server's own decision, and records why.
create function end_grant(credential uuid, reason text) returns void
language sql security definer set search_path = ax, pg_temp as $$
    -- No user is acting, so the audit record below, with its reason, is the only one.
    select set_config('ax.user_id', '', true);
    with ended as (
        update credentials set revoked_at = clock_timestamp()
        where id = credential and kind = 'oauth' and revoked_at is null
        returning org_id, user_id, client_id, name
    )
    insert into audit_log (org_id, action, user_id, client_id, details)
    select org_id, 'app_disconnected', user_id, client_id, json_build_object('name', name, 'reason', reason) from ended;
$$;
revoke execute on function end_grant from public;
grant execute on function end_grant to ax_auth;
