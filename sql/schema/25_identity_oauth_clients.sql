-- OAuth clients, and what an admin does to those of the organization.

create table oauth_clients (
    client_id text primary key,
    origin text not null check (origin in ('issued', 'registered', 'document', 'built_in')),
    org_id uuid references organizations check ((org_id is not null) = (origin = 'issued')),
    kind text not null check (kind in ('public', 'confidential', 'service')),
    name text not null,
    scopes text[] not null,  -- What it gets when it names none. An issued client never gets more.
    redirect_uris text[] not null,
    service_user_id uuid references users check ((service_user_id is not null) = (kind = 'service')),
    created_at timestamptz not null default clock_timestamp(),
    expires_at timestamptz,  -- A client that registered itself is deleted once it goes unused.
    revoked_at timestamptz
);
create index on oauth_clients (org_id, created_at, client_id) where org_id is not null;
create index on oauth_clients (expires_at) where expires_at is not null;
alter table oauth_clients enable row level security;
grant select on oauth_clients to ax_request;
create policy admins_read on oauth_clients for select to ax_request
    using (org_id = (select current_org()) and (select current_member_role()) = 'admin');
grant select, insert, update, delete on oauth_clients to ax_auth;
create policy sign_in on oauth_clients to ax_auth using (true);

insert into oauth_clients (client_id, origin, kind, name, scopes, redirect_uris) values (
    'ax-cli', 'built_in', 'public', 'ax command line', '{evals:read,datasets:write,runs:write}',
    '{http://127.0.0.1/callback}'
);

create table oauth_client_secrets (
    client_id text primary key references oauth_clients on delete cascade,
    digest bytea not null
);
alter table oauth_client_secrets enable row level security;
grant select, insert, update, delete on oauth_client_secrets to ax_auth;
create policy sign_in on oauth_client_secrets to ax_auth using (true);

-- Whether the caller is a personal token that expires. It may not get a secret that would outlast it.
create function is_expiring_token() returns boolean language sql stable security definer set search_path = ax, pg_temp
    return exists (
        select from credentials c
        where c.id = current_credential_id() and c.kind = 'personal' and c.expires_at is not null
    );
revoke execute on function is_expiring_token from public;
grant execute on function is_expiring_token to ax_request;

create function issue_client(
    new_id text, new_kind text, new_name text, new_scopes text[], new_redirect_uris text[], service_role text,
    secret_digest bytea
) returns void language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    account uuid;
begin
    if current_member_role() is distinct from 'admin' then
        raise insufficient_privilege;
    end if;
    if new_kind = 'service' then
        insert into users (name, is_service) values (new_name, true) returning id into account;
        insert into memberships (org_id, user_id, role) values (current_org(), account, service_role);
        -- The one credential that all of the service account's access tokens belong to.
        insert into credentials (kind, user_id, org_id, name, scopes, client_id, client_org_id)
        values ('oauth', account, current_org(), new_name, new_scopes, new_id, current_org());
    end if;
    insert into oauth_clients (client_id, origin, org_id, kind, name, scopes, redirect_uris, service_user_id)
    values (new_id, 'issued', current_org(), new_kind, new_name, new_scopes, new_redirect_uris, account);
    insert into oauth_client_secrets select new_id, secret_digest where secret_digest is not null;
end $$;
revoke execute on function issue_client from public;
grant execute on function issue_client to ax_request;

-- Waits for the client's token requests in flight, so that none slips past a rotation or a revocation.
create function lock_own_client(wanted text) returns void
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    perform from oauth_clients
    where client_id = wanted and org_id = current_org() and current_member_role() = 'admin' for update;
    if not found then
        raise insufficient_privilege;
    end if;
end $$;
revoke execute on function lock_own_client from public;

create function rotate_client_secret(wanted text, secret_digest bytea) returns void
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    perform lock_own_client(wanted);
    delete from tokens where credential_id = any (array(
        select id from credentials where client_id = wanted and client_org_id = current_org()
    ));
    update oauth_client_secrets set digest = secret_digest where client_id = wanted;
    if not found then
        perform refuse('FailedPrecondition',
            'A public or revoked client has no secret to rotate. Create another client.');
    end if;
end $$;
revoke execute on function rotate_client_secret from public;
grant execute on function rotate_client_secret to ax_request;

-- Returns false if it was revoked already.
create function revoke_client(wanted text) returns boolean
language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    account uuid;
begin
    perform lock_own_client(wanted);
    update oauth_clients set revoked_at = clock_timestamp() where client_id = wanted and revoked_at is null
    returning service_user_id into account;
    if not found then
        return false;
    end if;
    delete from oauth_client_secrets where client_id = wanted;
    update credentials set revoked_at = clock_timestamp()
    where client_id = wanted and client_org_id = current_org() and revoked_at is null;
    delete from memberships where org_id = current_org() and user_id = account;
    return true;
end $$;
revoke execute on function revoke_client from public;
grant execute on function revoke_client to ax_request;
