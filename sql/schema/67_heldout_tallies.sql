-- How each case has gone over a dataset's finished runs, so that a check need not read their results.

-- A test case is counted apart for each version, since a user reveals versions one by one.
create table case_tallies (
    org_id uuid not null,
    dataset_id uuid not null,
    test_version int not null,  -- 0 outside the test split.
    passing_runs int not null,
    completed_runs int not null,  -- Those that gave it a verdict.
    case_key text collate "C" not null,
    body_digest bytea not null,
    primary key (org_id, dataset_id, test_version, case_key, body_digest)
) with (fillfactor = 50);  -- Each run updates every row, which is quickest within the row's own page.
alter table case_tallies enable row level security;
create policy closed on case_tallies using (false);

-- Adds a finished run, or with -1 subtracts it. Rows are locked in key order, so two runs cannot deadlock.
create function tally_run(run runs, sign int) returns void language plpgsql as $$
begin
    insert into case_tallies as t
    select run.org_id, run.dataset_id, case split when 'test' then run.version else 0 end as test_version,
        sign * bool_or(status = 'passed')::int, sign * (run.status = 'completed')::int, case_key, body_digest
    from results where org_id = run.org_id and run_id = run.id and status not in ('skipped', 'completed')
    group by test_version, case_key, body_digest order by test_version, case_key
    on conflict (org_id, dataset_id, test_version, case_key, body_digest) do update
    set passing_runs = t.passing_runs + excluded.passing_runs, completed_runs = t.completed_runs + excluded.completed_runs;
end $$;
revoke execute on function tally_run from public;

create function keep_tallies() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    if tg_op = 'UPDATE' then
        perform tally_run(new, 1);
    elsif exists (select from case_tallies where org_id = old.org_id and dataset_id = old.dataset_id) then
        perform tally_run(old, -1);
    end if;
    return old;
end $$;
revoke execute on function keep_tallies from public;
create trigger tally_finished after update of status on runs for each row
    when (old.status = 'running' and new.status <> 'running') execute function keep_tallies();
create trigger tally_deleted before delete on runs for each row
    when (old.status <> 'running') execute function keep_tallies();

-- The cases with a verdict in three completed runs and a pass in no run, by the results that the caller may see.
create function never_passed(dataset uuid) returns table (case_key text, body_digest bytea)
language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    org constant uuid := evals_org();
    visible constant int[] := 0 || array(
        select version from reveals where org_id = org and dataset_id = dataset and user_id = revealer()
    );
begin
    return query
    select seen.case_key, seen.body_digest from (
        select t.case_key, t.body_digest, t.passing_runs, t.completed_runs
        from case_tallies t where t.org_id = org and t.dataset_id = dataset and t.test_version = any (visible)
        union all
        select r.case_key, r.body_digest, 1, 0 from (
            select id from runs
            where org_id = org and eval_id = (select eval_id from datasets where org_id = org and id = dataset)
                and status between 'running' and 'running' and started_at >= '-infinity' and dataset_id = dataset
            order by status, started_at
        ) running, visible_results(running.id) r
        where r.status = 'passed'
    ) seen
    group by seen.case_key, seen.body_digest having sum(passing_runs) = 0 and sum(completed_runs) >= 3;
end $$;
revoke execute on function never_passed from public;
grant execute on function never_passed to ax_request;
