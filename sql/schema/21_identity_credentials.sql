-- Credentials, the tokens that prove them, and what people may do with their own.

-- One act of granting access: a personal token, an OAuth grant or a console session.
create table credentials (
    id uuid primary key default gen_random_uuid(),
    kind text not null check (kind in ('personal', 'oauth', 'session')),
    user_id uuid not null references users,
    org_id uuid references organizations,  -- The current organization.
    name text,
    scopes text[] not null,
    client_id text,
    client_org_id uuid references organizations,  -- Set if an admin issued the client, which then works only there.
    parent_id uuid references credentials,  -- The personal token that issued this one.
    -- When its user last proved who they are. A credential issued by another inherits this.
    authorized_at timestamptz not null default clock_timestamp(),
    created_at timestamptz not null default clock_timestamp(),
    expires_at timestamptz,
    revoked_at timestamptz,
    one_organization boolean not null default false  -- Set on a personal token that works only in org_id.
);
create index on credentials (user_id, kind, created_at, id);
create index on credentials (parent_id) where parent_id is not null;
create index on credentials (client_id) where client_org_id is not null;
alter table credentials enable row level security;

-- Whether the caller can already do all that its user can after signing in, and so has no limit to escape.
create function has_full_access() returns boolean language sql stable security definer set search_path = ax, pg_temp
    return exists (
        select from credentials c
        where c.id = current_credential_id() and (
            c.kind = 'session'
            or c.kind = 'personal' and c.expires_at is null and not c.one_organization
                and c.scopes @> array['evals:read', 'datasets:write', 'runs:write', 'heldout:reveal', 'org:admin']
        )
    );
revoke execute on function has_full_access from public;
grant execute on function has_full_access to ax_request;

-- A caller without full access sees and revokes only its own credential and those that it issued.
grant select, update (revoked_at) on credentials to ax_request;
create policy own on credentials for select to ax_request using (
    user_id = (select current_user_id())
    and ((select has_full_access()) or (select current_credential_id()) in (id, parent_id))
);
create policy own_revoked on credentials for update to ax_request
    using (
        user_id = (select current_user_id())
        and ((select has_full_access()) or (select current_credential_id()) in (id, parent_id))
    )
    with check (revoked_at is not null);
grant select, insert, update, delete on credentials to ax_auth;
create policy sign_in on credentials to ax_auth using (true);

create table tokens (
    digest bytea primary key,  -- SHA-256 of the token, which is never stored.
    credential_id uuid not null references credentials on delete cascade,
    kind text not null check (kind in ('bearer', 'cookie')),
    scopes text[] not null,
    expires_at timestamptz
);
create index on tokens (credential_id);
alter table tokens enable row level security;
grant select, insert, update, delete on tokens to ax_auth;
create policy sign_in on tokens to ax_auth using (true);

-- Who presents this token, if it is valid. Asked on every request, so a revocation holds at once on every replica.
create function authenticate(token_digest bytea, token_kind text)
returns table (credential_id uuid, user_id uuid, org_id uuid, client_id text, scopes text[])
language plpgsql stable security definer
set search_path = ax, pg_temp set enable_seqscan = off set plan_cache_mode = force_generic_plan as $$
begin
    return query
    select c.id, c.user_id, c.org_id, c.client_id, t.scopes
    from tokens t, lateral (select * from credentials held where held.id = t.credential_id offset 0) c
    where t.digest = token_digest and t.kind = token_kind and c.revoked_at is null
        and coalesce(least(t.expires_at, c.expires_at) > now(), true);
end $$;
revoke execute on function authenticate from public;

-- The organizations that a credential can act in.
create function credential_organizations(credential uuid)
returns table (id uuid, name text, role text, agent_evals_enabled boolean)
language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return query
    select o.id, o.name, m.role, o.agent_evals
    from (select * from credentials held where held.id = credential offset 0) c,
        lateral (select * from memberships own where own.user_id = c.user_id offset 0) m,
        lateral (select * from organizations org where org.id = m.org_id offset 0) o
        left join lateral (
            select * from departures gone where gone.org_id = m.org_id and gone.user_id = m.user_id offset 0
        ) d on true
    where c.user_id = current_user_id()
        and coalesce(c.client_org_id = o.id, c.client_id is null or not o.own_clients_only)
        and (o.id = c.org_id or not c.one_organization)
        and coalesce(c.authorized_at > d.removed_at, true)
    order by o.name;
end $$;
revoke execute on function credential_organizations from public;
grant execute on function credential_organizations to ax_request;

-- A token issued by a token has no more scopes or organizations, ends no later, and is revoked with it.
-- The service checks the scopes first, to name the missing one. Asked for more all the same, this issues nothing.
create function issue_token(token_name text, wanted text[], lifetime interval, only_here boolean, token_digest bytea)
returns uuid language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    held credentials;
    issued uuid;
begin
    -- The lock makes a racing revocation wait, so that it finds the new token too.
    select * into held from credentials c where c.id = current_credential_id() and c.revoked_at is null
    for no key update;
    if not found or held.kind = 'oauth' then
        perform refuse('PermissionDenied', 'An OAuth client cannot issue personal tokens. Create one in the console.');
    elsif not wanted <@ held.scopes or current_org() is null then
        return null;
    end if;
    insert into credentials (kind, user_id, org_id, name, scopes, authorized_at, parent_id, expires_at, one_organization)
    values (
        'personal', held.user_id, current_org(), token_name, wanted, held.authorized_at,
        case when held.kind = 'personal' then held.id end,
        least(now() + lifetime, case when held.kind = 'personal' then held.expires_at end),
        only_here or held.one_organization
    )
    returning id into issued;
    insert into tokens (digest, credential_id, kind, scopes) values (token_digest, issued, 'bearer', wanted);
    return issued;
end $$;
revoke execute on function issue_token from public;
grant execute on function issue_token to ax_request;

-- Only a console session moves. A token keeps its organization, so switching never moves a running agent.
create function switch_organization() returns void
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    update credentials set org_id = current_org()
    where id = current_credential_id() and kind = 'session' and current_org() is not null;
    if not found then
        perform refuse('FailedPrecondition',
            'A token keeps the organization that it was issued for. Pass org_id with each call.');
    end if;
end $$;
revoke execute on function switch_organization from public;
grant execute on function switch_organization to ax_request;

-- Writes the audit record. Revoking a token also revokes the tokens and invitations that it issued.
create function personal_token_changed() returns trigger
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    insert into audit_log (org_id, action, details) values (
        new.org_id,
        case tg_op when 'INSERT' then 'token_created' else 'token_revoked' end,
        json_build_object(
            'token_id', new.id, 'name', new.name, 'email', (select u.email from users u where u.id = new.user_id),
            'scopes', new.scopes, 'expires_at', rfc3339(new.expires_at)
        )
    );
    if tg_op = 'UPDATE' then
        -- One statement revokes all its descendants: a trigger for each would let a long chain overflow the stack.
        with recursive issued as (
            select new.id
            union all
            select c.id from issued, lateral (
                select id from credentials where parent_id = issued.id and revoked_at is null offset 0
            ) c
        )
        update credentials set revoked_at = new.revoked_at
        where id = any (array(select id from issued)) and revoked_at is null;
        perform withdraw_invitations(
            array(select i from invitations i where i.credential_id = new.id), 'The token that made it was revoked.'
        );
    end if;
    return null;
end $$;
revoke execute on function personal_token_changed from public;
create trigger token_created after insert on credentials
    for each row when (new.kind = 'personal') execute function personal_token_changed();
create trigger token_revoked after update of revoked_at on credentials
    for each row when (new.kind = 'personal' and old.revoked_at is null and new.revoked_at is not null)
    execute function personal_token_changed();

-- Writes the audit record when users disconnect an app of their own.
create function app_disconnected() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    insert into audit_log (org_id, action, details)
    values (new.org_id, 'app_disconnected', json_build_object('name', new.name, 'client_id', new.client_id));
    return null;
end $$;
revoke execute on function app_disconnected from public;
create trigger app_disconnected after update of revoked_at on credentials
    for each row when (new.kind = 'oauth' and old.revoked_at is null and new.user_id = current_user_id())
    execute function app_disconnected();
