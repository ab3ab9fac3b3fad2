-- Invitations, and the links that accept them.

-- Only an admin with full access may invite, since whoever holds the link can open an account.
-- The locks make a racing removal or revocation wait, so that it withdraws the new invitation too.
create function may_invite() returns boolean language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    perform from memberships m, credentials c
    where (m.org_id, m.user_id, m.role) = (current_org(), current_user_id(), 'admin')
        and c.id = current_credential_id() and c.revoked_at is null
    for no key update;
    return found and has_full_access();
end $$;
revoke execute on function may_invite from public;
grant execute on function may_invite to ax_request;

-- The policies on invitations refuse the same callers, but cannot say why.
create function require_inviter() returns void language plpgsql as $$
begin
    if not may_invite() then
        perform refuse('PermissionDenied',
            'An invitation link opens an account that could do more than this credential may. '
            'Invite from the console, or with a personal token that has every scope and no expiry, '
            'and works in all your organizations.');
    end if;
end $$;

create table invitations (
    org_id uuid not null default current_org() references organizations,
    id uuid not null default gen_random_uuid(),
    email text not null,
    role text not null check (role in ('viewer', 'member', 'admin')),
    invited_by uuid not null default current_user_id() references users,
    credential_id uuid default current_credential_id() references credentials on delete set null,
    created_at timestamptz not null default clock_timestamp(),
    expires_at timestamptz not null,
    primary key (org_id, id)
);
create unique index on invitations (org_id, email) where email is not null;
create index on invitations (org_id, created_at, id) where created_at is not null;
create index on invitations (org_id, invited_by) where invited_by is not null;
create index on invitations (email);
create index on invitations (credential_id);
alter table invitations enable row level security;
grant select, insert (email, role, expires_at), delete on invitations to ax_request;
create policy admins on invitations to ax_request
    using (org_id = (select administered_org()))
    with check (org_id = (select administered_org()) and (select may_invite()));
grant select, delete on invitations to ax_auth;
create policy sign_in on invitations to ax_auth using (true);

-- In a table of their own, so that operations can write a link's digest but never read one.
create table invitation_links (
    digest bytea primary key,
    org_id uuid not null default current_org(),
    invitation_id uuid not null,
    unique (org_id, invitation_id),
    foreign key (org_id, invitation_id) references invitations on delete cascade
);
alter table invitation_links enable row level security;
grant insert (digest, invitation_id) on invitation_links to ax_request;
create policy admins on invitation_links for insert to ax_request
    with check (org_id = (select administered_org()) and (select may_invite()));
grant select, delete on invitation_links to ax_auth;
create policy sign_in on invitation_links to ax_auth using (true);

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

-- Uses up the invitation, for a user who has shown its address. Returns the organization joined.
create function accept_invitation(link_digest bytea, joining uuid) returns uuid
language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    spent invitations;
begin
    delete from invitations i using invitation_links l
    where l.digest = link_digest and (i.org_id, i.id) = (l.org_id, l.invitation_id) and i.expires_at > now()
    returning i.* into spent;
    if not found then
        perform refuse('NotFound',
            'This invitation was already used, has expired or was withdrawn. Ask for a new link, or sign in.');
    end if;
    perform set_config('ax.user_id', joining::text, true);
    insert into memberships (org_id, user_id, role) values (spent.org_id, joining, spent.role) on conflict do nothing;
    return spent.org_id;
end $$;
revoke execute on function accept_invitation from public;
grant execute on function accept_invitation to ax_auth;
