-- What only a trusted credential may do, so that whoever tunes the agent cannot move its test score.
-- None of it needs a reveal. The rules on recording and on publishing are with the wear that they count.

-- The operator, who acts without a credential, is not asked.
create function require_trust(action text) returns void language plpgsql as $$
begin
    if not is_trusted() and current_credential_id() is not null then
        perform refuse('PermissionDenied',
            action || ' needs the scope heldout:reveal, which this credential was not given. That keeps the test score '
            'honest: work with the train and validation splits.', null,
            'If it should be done, ask a person to do it with their own sign-in (`ax login`, allowing test cases) or '
            'from CI, with a service account that has the scope. No reveal is needed.');
    end if;
end $$;

create function guard_trusted_run() returns trigger language plpgsql as $$
begin
    perform require_trust('Changing or deleting a run that a trusted credential recorded');
    return case tg_op when 'DELETE' then old else new end;
end $$;
create trigger guard_trusted_run before update or delete on runs for each row when (old.trusted)
    execute function guard_trusted_run();

-- Recording and finishing take turns. Gives no row once the run has finished.
create function lock_run(run uuid) returns setof runs language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    locked runs;
begin
    select * into locked from runs where org_id = evals_org() and id = run for no key update;
    if locked.trusted then
        perform require_trust('Writing to a run that a trusted credential started');
    end if;
    if locked.status = 'running' then
        return next locked;
    end if;
end $$;
revoke execute on function lock_run from public;
grant execute on function lock_run to ax_request;

-- A run starts empty, and says truly who started it. Its test totals come only from a trusted credential.
create policy starts_empty on runs as restrictive for insert to ax_request with check (
    trusted <= (select is_trusted()) and created_by = (select current_user_id())
    and status = 'running' and summary is null and test_cases = 0
);
create policy trusted_test_summary on runs as restrictive for update to ax_request
    using (true) with check (trusted or summary -> 'test' is null);
create policy trusted_test_points on trend_points as restrictive for insert to ax_request with check (
    (select is_trusted()) or split <> 'test' and not (select r.trusted from runs r where r.id = trend_points.run_id)
);

create policy trusted_run_contents on result_contents as restrictive for insert to ax_request with check (
    (select is_trusted()) or not (select r.trusted from runs r where r.id = result_contents.run_id)
);

-- CI finds its dataset by three names. Whoever could free one of them could put easier test cases in its place.
create function guard_scored_name() returns trigger language plpgsql as $$
begin
    if exists (
        select from datasets d
        where old.id in (d.id, d.eval_id, (select agent_id from evals where id = d.eval_id))
            and exists (select from test_wear where dataset_id = d.id and own_runs > 0 offset 0)
    ) then
        perform require_trust('Renaming an agent, eval or dataset whose test split has been scored');
    end if;
    return new;
end $$;
create trigger guard_scored_name before update on agents for each row when (old.name <> new.name and not is_trusted())
    execute function guard_scored_name();
create trigger guard_scored_name before update on evals for each row when (old.name <> new.name and not is_trusted())
    execute function guard_scored_name();
create trigger guard_scored_name before update on datasets for each row when (old.name <> new.name and not is_trusted())
    execute function guard_scored_name();

-- Reversing a grader would turn a regression into an improvement, and the gate judges only declared graders.
create function guard_scored_graders() returns trigger language plpgsql as $$
declare
    changed constant text[] := array(
        select name from json_to_recordset(old.graders) before (name text, higher_is_better boolean)
        full join json_to_recordset(new.graders) after (name text, higher_is_better boolean) using (name)
        where coalesce(before.higher_is_better, true) is distinct from after.higher_is_better
    );
begin
    if changed <> '{}' and exists (
        select from runs where eval_id = old.id and started_at >= '-infinity' and test_cases > 0 and graders && changed
    ) then
        perform require_trust('Reversing or undeclaring a grader that has scored the test split');
    end if;
    return new;
end $$;
create trigger guard_scored_graders before update on evals for each row
    when (old.graders::text <> new.graders::text and not is_trusted()) execute function guard_scored_graders();

create function guard_max_test_runs() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    if new.max_test_runs is distinct from old.max_test_runs then
        perform require_trust('Setting max_test_runs');
        insert into audit_log (org_id, action, details) values (new.org_id, 'max_test_runs_changed', json_build_object(
            'dataset_id', new.id, 'max_test_runs', new.max_test_runs, 'previous', old.max_test_runs
        ));
    end if;
    return null;
end $$;
revoke execute on function guard_max_test_runs from public;
create trigger guard_max_test_runs after insert or update of max_test_runs on datasets
    for each row execute function guard_max_test_runs();
