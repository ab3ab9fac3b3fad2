-- How every operation starts. It comes last because it reads the tables of every subject.

-- Checks that the credential may act in the organization with at least the given role, and sets the context.
create function admit(
    credential uuid, wanted_id uuid, wanted_name text, least_role text,
    out problem text, out org_id uuid, out role text, out agent_evals boolean
) language plpgsql as $$
declare
    roles constant text[] := array['viewer', 'member', 'admin'];
    held credentials;
    own_clients_only boolean;
    removed_at timestamptz;
    unused text;
begin
    select * into held from credentials c where c.id = credential and c.revoked_at is null;
    if not found then
        problem := 'credential';
        return;
    end if;
    unused := set_config('ax.credential_id', held.id::text, true);
    unused := set_config('ax.user_id', held.user_id::text, true);
    unused := set_config('ax.client_id', coalesce(held.client_id, ''), true);
    if least_role is null then
        return;
    end if;

    if wanted_name is not null then
        select o.id into org_id from organizations o where o.name = wanted_name;
    else
        org_id := coalesce(wanted_id, held.org_id);
    end if;
    select m.role, o.agent_evals, o.own_clients_only,
        (select d.removed_at from departures d where d.org_id = m.org_id and d.user_id = m.user_id)
    into role, agent_evals, own_clients_only, removed_at
    from memberships m join organizations o on o.id = m.org_id
    where m.org_id = admit.org_id and m.user_id = held.user_id;

    problem := case
        when role is null or held.client_org_id <> org_id then 'membership'
        when held.authorized_at <= removed_at then 'departure'
        when own_clients_only and held.client_id is not null and held.client_org_id is null then 'client'
        when array_position(roles, role) < array_position(roles, least_role) then 'role'
    end;
    if problem is null then
        unused := set_config('ax.org_id', org_id::text, true);
        unused := set_config('ax.member_role', role, true);
    end if;
end $$;
revoke execute on function admit from public;

-- Admits the credential, checks the entitlement, and resolves each id or name within the one before it.
create function enter(
    credential uuid, unchecked_token bytea, least_role text, needs_evals boolean, may_reveal boolean,
    org_uuid uuid, org_name text, agent_uuid uuid, agent_name text, eval_uuid uuid, eval_name text,
    dataset_uuid uuid, dataset_name text, run_uuid uuid, run_name text, base_run_uuid uuid, base_run_name text,
    out problem text, out org_id uuid, out role text,
    out agent_id uuid, out eval_id uuid, out dataset_id uuid, out run_id uuid, out base_run_id uuid
) language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    admitted record;
    unused text;
begin
    -- Plans must not depend on statistics, which are missing after an import and misleading across tenants.
    -- So each is made once, follows an index wherever it can, and takes its order from that index.
    unused := set_config('plan_cache_mode', 'force_generic_plan', true) || set_config('jit', 'off', true)
        || set_config('enable_seqscan', 'off', true) || set_config('enable_bitmapscan', 'off', true)
        || set_config('enable_sort', 'off', true) || set_config('max_parallel_workers_per_gather', '0', true)
        || set_config('work_mem', '32MB', true);

    if unchecked_token is not null and not exists (select from valid_token(unchecked_token, 'bearer')) then
        problem := 'credential';
        return;
    end if;
    admitted := admit(credential, org_uuid, org_name, least_role);
    problem := admitted.problem;
    org_id := admitted.org_id;
    role := admitted.role;
    if problem is not null or not needs_evals then
        return;
    elsif not admitted.agent_evals then
        problem := 'entitlement';
        return;
    end if;
    unused := set_config('ax.evals_org_id', org_id::text, true);
    if may_reveal and role <> 'viewer' then
        unused := set_config('ax.revealer_id', current_setting('ax.user_id'), true);
    end if;

    if agent_uuid is not null then
        select a.id into agent_id from agents a where a.org_id = enter.org_id and a.id = agent_uuid;
    elsif agent_name is not null then
        select a.id into agent_id from agents a where a.org_id = enter.org_id and a.name = agent_name;
    end if;
    if eval_uuid is not null then
        select case when e.agent_id = enter.agent_id then e.id end into eval_id
        from evals e where e.org_id = enter.org_id and e.id = eval_uuid;
    elsif eval_name is not null then
        select e.id into eval_id
        from evals e where e.org_id = enter.org_id and e.agent_id = enter.agent_id and e.name = eval_name;
    end if;
    if dataset_uuid is not null then
        select case when d.eval_id = enter.eval_id then d.id end into dataset_id
        from datasets d where d.org_id = enter.org_id and d.id = dataset_uuid;
    elsif dataset_name is not null then
        select d.id into dataset_id
        from datasets d where d.org_id = enter.org_id and d.eval_id = enter.eval_id and d.name = dataset_name;
    end if;
    if num_nonnulls(run_uuid, run_name) > 0 then
        run_id := find_run(org_id, eval_id, dataset_id, run_uuid, run_name);
    end if;
    if num_nonnulls(base_run_uuid, base_run_name) > 0 then
        base_run_id := find_run(org_id, eval_id, dataset_id, base_run_uuid, base_run_name);
    end if;

    problem := case
        when agent_id is null and num_nonnulls(agent_uuid, agent_name) > 0 then 'agent_id'
        when eval_id is null and num_nonnulls(eval_uuid, eval_name) > 0 then 'eval_id'
        when dataset_id is null and num_nonnulls(dataset_uuid, dataset_name) > 0 then 'dataset_id'
        when run_id is null and num_nonnulls(run_uuid, run_name) > 0 then 'run_id'
        when base_run_id is null and num_nonnulls(base_run_uuid, base_run_name) > 0 then 'base_run_id'
    end;
end $$;
revoke execute on function enter from public;
grant execute on function enter to ax_request;

create function find_run(org uuid, eval uuid, dataset uuid, run_uuid uuid, run_name text) returns uuid
language plpgsql stable as $$
declare
    run record;
begin
    if run_uuid is not null then
        select id, eval_id, dataset_id into run from runs where org_id = org and id = run_uuid;
    else
        select id, eval_id, dataset_id into run from runs where org_id = org and eval_id = eval and name = run_name;
    end if;
    return case when run.eval_id = eval and run.dataset_id = coalesce(dataset, run.dataset_id) then run.id end;
end $$;
revoke execute on function find_run from public;
