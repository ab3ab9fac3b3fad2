-- Console forms that take effect once, tokens limited to one organization, and audited ends of invitations.

-- On a loopback address, browsers sent the earlier cookie to OAuth clients' callbacks too. Everyone signs in again.
update credentials set revoked_at = now() where kind = 'session' and revoked_at is null;

alter table sso_flows add waiting_form bytea;
alter table credentials add one_organization boolean not null default false;

-- A visit to the identity provider that checked a person afresh, for one form.
create table confirmations (
    digest bytea primary key,  -- Of a random proof, the user, and the form's address and fields.
    expires_at timestamptz not null
);
alter table confirmations enable row level security;
grant select, insert, delete on confirmations to ax_auth;
create policy sign_in on confirmations to ax_auth using (true);

-- A console form that is taking effect, or has, so that a repeat does nothing.
create table sent_forms (
    digest bytea primary key,  -- Of the form's address and fields, one of which is random.
    outcome bytea,  -- The response, encrypted under those fields.
    sent_at timestamptz not null default now(),
    expires_at timestamptz not null
);
alter table sent_forms enable row level security;
grant select, insert, update, delete on sent_forms to ax_auth;
create policy sign_in on sent_forms to ax_auth using (true);

-- Ends invitations that nobody withdrew by hand, and records why.
create function withdraw_invitations(outdated invitations[], reason text) returns void
language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    invitation invitations;
begin
    foreach invitation in array outdated loop
        delete from invitations i where (i.org_id, i.id) = (invitation.org_id, invitation.id) returning * into invitation;
        if found and invitation.expires_at > now() then
            insert into audit_log (org_id, action, details)
            values (invitation.org_id, 'invitation_revoked', json_build_object('email', invitation.email, 'reason', reason));
        end if;
    end loop;
end $$;
revoke execute on function withdraw_invitations from public;
grant execute on function withdraw_invitations to ax_auth;

create or replace function membership_changed() returns trigger
language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    changed memberships := case when tg_op = 'DELETE' then old else new end;
    address text := (select u.email from users u where u.id = changed.user_id and not u.is_service);
begin
    if address is null or old.role = new.role then
        return null;  -- Nothing changed, or it is a service account, whose client has its own audit records.
    end if;
    if old.role = 'admin' then
        -- Two admins who remove each other take turns here, and the second sees what the first did.
        perform from organizations o where o.id = old.org_id for no key update;
        perform from memberships m join users u on u.id = m.user_id
        where m.org_id = old.org_id and m.role = 'admin' and not u.is_service;
        if not found then
            perform refuse('FailedPrecondition',
                'That is the organization''s last admin. Make someone else an admin first.');
        end if;
    end if;
    -- No link made earlier brings a removed member back, or outlives the authority of the admin who made it.
    delete from invitations i where i.org_id = changed.org_id and i.email = address;
    perform withdraw_invitations(
        array(select i from invitations i where i.org_id = changed.org_id and i.invited_by = old.user_id),
        'Its maker is no longer an admin.'
    );
    insert into audit_log (org_id, action, details) values (
        changed.org_id,
        case tg_op when 'INSERT' then 'member_added' when 'UPDATE' then 'member_role_changed' else 'member_removed' end,
        json_strip_nulls(json_build_object(
            'member_id', changed.user_id, 'email', address, 'role', new.role, 'previous_role', old.role
        ))
    );
    return null;
end $$;

create or replace function has_full_access() returns boolean language sql stable security definer set search_path = ax, pg_temp
    return exists (
        select from credentials c
        where c.id = current_credential_id() and (
            c.kind = 'session'
            or c.kind = 'personal' and c.expires_at is null and not c.one_organization
                and c.scopes @> array['evals:read', 'datasets:write', 'runs:write', 'heldout:reveal', 'org:admin']
        )
    );

create or replace function credential_organizations(credential uuid)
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

create or replace function personal_token_changed() returns trigger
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

drop function issue_token;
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

create or replace function require_inviter() returns void language plpgsql as $$
begin
    if not may_invite() then
        perform refuse('PermissionDenied',
            'An invitation link opens an account that could do more than this credential may. '
            'Invite from the console, or with a personal token that has every scope and no expiry, '
            'and works in all your organizations.');
    end if;
end $$;

create or replace function admit(held credentials, org_uuid uuid, org_name text) returns boolean language plpgsql as $$
declare
    org uuid := coalesce(org_uuid, held.org_id);
    member record;
    unused text;
begin
    if org_name is not null then
        select o.id into org from organizations o where o.name = org_name;
    end if;
    select m.role, o.agent_evals, o.own_clients_only,
        (select d.removed_at from departures d where d.org_id = m.org_id and d.user_id = m.user_id)
    into member
    from memberships m join organizations o on o.id = m.org_id
    where m.org_id = org and m.user_id = held.user_id;

    if held.one_organization and held.org_id is distinct from org then
        perform refuse('PermissionDenied',
            'This token works only in the organization that it was created in. Create another for any other.');
    elsif not found or held.client_org_id <> org then
        perform refuse('PermissionDenied',
            'You are not a member of that organization. whoami lists the ones you can use.');
    elsif held.authorized_at <= member.removed_at then
        perform refuse('PermissionDenied',
            'This credential was issued before you were last removed from the organization. Sign in again.');
    elsif member.own_clients_only and held.client_id is not null and held.client_org_id is null then
        perform refuse('PermissionDenied',
            'This organization allows only its own OAuth clients. Ask one of its admins for one.');
    end if;
    unused := set_config('ax.org_id', org::text, true) || set_config('ax.member_role', member.role, true);
    return member.agent_evals;
end $$;
