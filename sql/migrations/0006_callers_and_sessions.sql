-- Gives the database one way to refuse, splits enter() into the caller's context and the lookup of its ids, and adds the
-- secret that signs page tokens. Then come the console's sessions and forms.

-- Stops the transaction with one of the service's error codes, such as 'NotFound', and a message that is safe to show.
-- `argument` is the argument to change, and `advice` a sentence on how, which is shown after the message.
-- The comment on a unique index serves the same purpose: it is the message for a duplicate.
create function refuse(code text, message text, argument text default null, advice text default null) returns void
language plpgsql as $$
begin
    raise using errcode = 'AX000', detail = code, message = message,
        column = coalesce(argument, ''), hint = coalesce(advice, '');
end $$;

comment on index agent_name is 'An agent of this organization already has that name. Use it, or choose another name.';
comment on index eval_name is 'An eval of this agent already has that name. Use it, or choose another name.';
comment on index dataset_name is 'A dataset of this eval already has that name. Use it, or choose another name.';
comment on index cases_pkey is 'A case of this dataset already has that case_key. Choose another. To change that case, '
    'find its id with dataset_cases (case_key, include_inactive) and call dataset_case_update.';

create function has_scope(scope text) returns boolean language sql stable
    return coalesce(scope = any (nullif(current_setting('ax.scopes', true), '')::text[]), false);

-- Whether both the caller's token and role allow held-out content. A caller that is not trusted is blind.
create function is_trusted() returns boolean language sql stable
    return has_scope('heldout:reveal') and coalesce(current_member_role() <> 'viewer', false);

create or replace function revealer() returns uuid language sql stable
    return case when is_trusted() then current_user_id() end;

drop function enter, admit, find_run, valid_token;

create or replace function authenticate(token_digest bytea, token_kind text)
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

-- Makes the credential's user the transaction's caller. Returns the credential, or null if it is revoked or expired.
create function identify(credential uuid) returns credentials language plpgsql as $$
declare
    held credentials;
    unused text;  -- Assigning is quicker than `perform`, which runs a query.
begin
    select * into held from credentials c
    where c.id = credential and c.revoked_at is null and coalesce(c.expires_at > now(), true);
    if not found then
        return null;
    end if;
    unused := set_config('ax.credential_id', held.id::text, true) || set_config('ax.user_id', held.user_id::text, true)
        || set_config('ax.client_id', coalesce(held.client_id, ''), true);
    return held;
end $$;

-- Makes the organization (given by id, by name, or else the credential's own) the transaction's, if the credential may
-- act in it. Returns whether it has agent evals enabled.
create function admit(held credentials, org_uuid uuid, org_name text) returns boolean language plpgsql as $$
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

-- Sets the transaction's context, or refuses the call. With a null least_role, the call is in no organization.
-- The scopes are those of the token presented, since an OAuth access token may have fewer than its credential.
create function enter(
    credential uuid, token_scopes text[], org_uuid uuid, org_name text,
    operation text, least_role text, needs_evals boolean,
    out org_id uuid, out role text
) language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    roles constant text[] := '{viewer,member,admin}';
    held credentials;
    has_evals boolean;
    unused text;
begin
    -- Plans must not depend on statistics, which are missing after an import and misleading across tenants.
    -- So each is made once, follows an index wherever it can, and takes its order from that index.
    unused := set_config('plan_cache_mode', 'force_generic_plan', true) || set_config('jit', 'off', true)
        || set_config('enable_seqscan', 'off', true) || set_config('enable_bitmapscan', 'off', true)
        || set_config('enable_sort', 'off', true) || set_config('max_parallel_workers_per_gather', '0', true)
        || set_config('work_mem', '32MB', true);

    held := identify(credential);
    if held.id is null then
        perform refuse('Unauthenticated', 'This credential has been revoked. Sign in again.');
    end if;
    -- A claim to more scopes than the credential has gets none.
    unused := set_config('ax.scopes', case when token_scopes <@ held.scopes then token_scopes::text else '' end, true);
    if least_role is null then
        return;
    end if;

    has_evals := admit(held, org_uuid, org_name);
    org_id := current_org();
    role := current_member_role();
    if array_position(roles, role) < array_position(roles, least_role) then
        perform refuse('PermissionDenied',
            format('%s needs the %s role in this organization. Ask one of its admins.', operation, least_role));
    elsif needs_evals and not has_evals then
        perform refuse('PermissionDenied',
            'Agent evals are not enabled for this organization. Ask the service''s operator to enable them.');
    elsif needs_evals then
        unused := set_config('ax.evals_org_id', org_id::text, true);
    end if;
end $$;

-- Finds the id of each record that a call names, within the caller's organization and the records named before it.
-- `links` are the arguments' names, parents first. Each comes with an id or a name, at the same place in its array.
-- A new kind of record is one more `when`. No message repeats the id, so another tenant's reads like an unknown one.
create function resolve_chain(links text[], ids text[], names text[]) returns text[]
language plpgsql strict security definer set search_path = ax, pg_temp as $$
declare
    org constant uuid := evals_org();
    agent uuid;
    eval uuid;
    dataset uuid;
    by_id uuid;
    match uuid;
    missing text;
begin
    -- A lookup by id tests the parent in its select list, so that the planner cannot choose the parent's index.
    for n in 1..cardinality(links) loop
        by_id := ids[n];
        case
        when links[n] = 'agent_id' then
            if by_id is not null then
                select id into match from agents where org_id = org and id = by_id;
            else
                select id into match from agents where org_id = org and name = names[n];
            end if;
            agent := match;
            missing := 'matches no agent in this organization. agent_list shows them.';
        when links[n] = 'eval_id' then
            if by_id is not null then
                select case when agent_id = agent then id end into match from evals where org_id = org and id = by_id;
            else
                select id into match from evals where org_id = org and agent_id = agent and name = names[n];
            end if;
            eval := match;
            missing := 'matches no eval of this agent. eval_list shows them.';
        when links[n] = 'dataset_id' then
            if by_id is not null then
                select case when eval_id = eval then id end into match from datasets where org_id = org and id = by_id;
            else
                select id into match from datasets where org_id = org and eval_id = eval and name = names[n];
            end if;
            dataset := match;
            missing := 'matches no dataset of this eval. dataset_list shows them.';
        when links[n] in ('run_id', 'base_run_id') then
            if by_id is not null then
                select case when eval_id = eval and dataset_id = coalesce(dataset, dataset_id) then id end into match
                from runs where org_id = org and id = by_id;
            else
                select case when dataset_id = coalesce(dataset, dataset_id) then id end into match
                from runs where org_id = org and eval_id = eval and name = names[n];
            end if;
            missing := case links[n]
                when 'run_id' then 'matches no run of this eval and dataset. eval_runs shows their names and ids.'
                else 'matches no run of this eval. eval_runs shows them.'
            end;
        end case;
        if match is null then
            perform refuse('NotFound', links[n] || ' ' || missing, argument => links[n]);
        end if;
        ids[n] := match;
    end loop;
    return ids;
end $$;

create or replace function grant_is_usable(credential uuid) returns boolean
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    return (identify(credential)).id is not null and exists (select from credential_organizations(credential));
end $$;

create or replace function consent_organizations(browser_session uuid, client_org uuid)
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

create or replace function record_consent(browser_session uuid, client text, org uuid, granted text[], seconds integer)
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

drop function publish, switch_organization, rotate_client_secret;

-- Returns the number, or refuses it if the dataset has that version. Lock the draft first.
create function unused_version(dataset uuid, number int) returns int language plpgsql as $$
begin
    if exists (select from versions where org_id = evals_org() and dataset_id = dataset and version = number) then
        perform refuse('AlreadyExists', format(
            'Version %s exists, and cannot be replaced. If this was a retry, it is done; dataset_diff shows what '
            'the draft has changed since. The next number is %s.',
            number, (select max(version)::bigint + 1 from versions where org_id = evals_org() and dataset_id = dataset)
        ));
    end if;
    return number;
end $$;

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

create or replace function accept_invitation(link_digest bytea, joining uuid) returns uuid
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

revoke execute on function identify, admit, enter, resolve_chain, switch_organization, rotate_client_secret
    from public;
grant execute on function enter, resolve_chain, switch_organization, rotate_client_secret to ax_request;

-- One row: the secret that signs page tokens. It is in the database so that every replica has the same one.
create table signing_key (secret bytea primary key);
insert into signing_key values (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));
alter table signing_key enable row level security;
grant select on signing_key to ax_auth;
create policy service_reads on signing_key for select to ax_auth using (true);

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

