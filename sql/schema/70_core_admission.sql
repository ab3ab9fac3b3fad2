-- How every operation starts. It comes last because it reads the tables of every subject.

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
revoke execute on function identify from public;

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
revoke execute on function admit from public;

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
revoke execute on function enter from public;
grant execute on function enter to ax_request;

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
revoke execute on function resolve_chain from public;
grant execute on function resolve_chain to ax_request;
