-- Organizations, their people, and who used to be a member.

create table organizations (
    id uuid primary key default gen_random_uuid(),
    name text not null unique,
    agent_evals boolean not null default true,
    own_clients_only boolean not null default false,
    created_at timestamptz not null default clock_timestamp()
);
alter table organizations enable row level security;
grant select, update (own_clients_only) on organizations to ax_request;
create policy own_org on organizations for select to ax_request using (id = (select current_org()));
create policy admins_change on organizations for update to ax_request using (id = (select administered_org()));
grant select on organizations to ax_auth;
create policy identities on organizations for select to ax_auth using (true);

create table users (
    id uuid primary key default gen_random_uuid(),
    email text,  -- Lower case. A service account has none.
    -- The organization whose invitation link opened the account. Anyone with the link could have claimed the address,
    -- so it counts as unconfirmed. Null once the operator or the identity provider has confirmed it.
    vouching_org_id uuid references organizations,
    name text,
    is_service boolean not null default false,
    created_at timestamptz not null default clock_timestamp()
);
create index on users (email);
create unique index confirmed_email on users (email) where vouching_org_id is null;
alter table users enable row level security;
grant select on users to ax_request;  -- Its policy is further down, after the tables that it reads.
grant select, insert, update (vouching_org_id) on users to ax_auth;
create policy identities on users to ax_auth using (true);

create table memberships (
    org_id uuid not null references organizations,
    user_id uuid not null references users,
    role text not null check (role in ('viewer', 'member', 'admin')),
    created_at timestamptz not null default clock_timestamp(),
    primary key (org_id, user_id)
);
create index on memberships (user_id);
create index on memberships (org_id, created_at, user_id) where created_at is not null;
alter table memberships enable row level security;
grant select, update (role), delete on memberships to ax_request;
create policy own_org on memberships for select to ax_request using (org_id = (select current_org()));
create policy admins_change on memberships for update to ax_request using (org_id = (select administered_org()));
create policy admins_remove on memberships for delete to ax_request using (org_id = (select administered_org()));
grant select on memberships to ax_auth;
create policy identities on memberships for select to ax_auth using (true);

-- A credential older than its user's last removal stays shut out, even if the user is added again.
create table departures (
    org_id uuid not null references organizations,
    user_id uuid not null references users,
    removed_at timestamptz not null,
    primary key (org_id, user_id)
);
alter table departures enable row level security;
grant select on departures to ax_request;
create policy own_org on departures for select to ax_request using (org_id = (select current_org()));

-- Callers see themselves, and the present and past members of their organization.
create policy colleagues on users for select to ax_request using (
    id = (select current_user_id())
    or exists (select from memberships m where m.user_id = users.id offset 0)
    or exists (select from departures d where d.user_id = users.id offset 0)
);

create function record_departure() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    insert into departures values (old.org_id, old.user_id, clock_timestamp())
    on conflict (org_id, user_id) do update set removed_at = excluded.removed_at;
    return null;
end $$;
revoke execute on function record_departure from public;
create trigger record_departure after delete on memberships for each row execute function record_departure();

-- Keeps at least one admin, withdraws the invitations that the change outdates, and writes the audit record.
create function membership_changed() returns trigger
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
revoke execute on function membership_changed from public;
create trigger membership_changed after insert or update of role or delete on memberships
    for each row execute function membership_changed();
