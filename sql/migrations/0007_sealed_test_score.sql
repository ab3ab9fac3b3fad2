-- Seals the test score: hides test outcomes, lets only trusted credentials move them, and counts wear by test input.

alter table datasets add max_test_runs int check (max_test_runs >= 0);
grant update (max_test_runs) on datasets to ax_request;

-- Who started an earlier run is known, but not with which scopes. Those with test results are the ones to protect.
alter table runs add trusted boolean not null default false, add test_cases int not null default 0;
update runs r set trusted = true, test_cases = scored.cases
from (select org_id, run_id, count(distinct case_key) as cases from results where split = 'test' group by 1, 2) scored
where (r.org_id, r.id) = (scored.org_id, scored.run_id);
alter table runs alter trusted set default is_trusted();

drop policy finished_runs_are_frozen on runs;
-- A run's totals can be read only once it has finished, so its summary is stored just after that, and only once.
create policy finished_runs_are_frozen on runs as restrictive for update to ax_request
    using (summary is null) with check (true);

-- How many runs have scored each version's test cases. Deleting a run lowers nothing, so these are stored counts.
create table test_wear (
    org_id uuid not null,
    dataset_id uuid not null,
    version int not null,
    -- The versions up to this one that share a test input with it. Null without a snapshot, whose inputs are unknown.
    shares_with int4multirange,
    own_runs int not null default 0,  -- Those that recorded a test result on this very version.
    run_count int not null default 0,  -- Those on any version that shares a test input with it.
    primary key (org_id, dataset_id, version),
    foreign key (org_id, dataset_id, version) references versions on delete cascade
);
alter table test_wear enable row level security;
grant select on test_wear to ax_request;
create policy own_org on test_wear to ax_request using (org_id = (select evals_org()));

create function wear_together(a test_wear, b test_wear) returns boolean language sql immutable
    return a.version = b.version or a.shares_with is not null and b.shares_with is not null
        and (a.version <@ b.shares_with or b.version <@ a.shares_with);

-- Inputs are compared ignoring case and spacing, so a cosmetic edit resets nothing.
create function versions_sharing_test_inputs(org uuid, dataset uuid, number int) returns int4multirange
language sql stable as $$
    select coalesce(range_agg(span), '{}') * int4multirange(int4range(1, number + 1))
    from (
        select range_agg(int4range(from_version, to_version)) as span from snapshot_rows
        where org_id = org and dataset_id = dataset and split = 'test' group by normal_input_digest
    ) inputs
    where span @> number
$$;
revoke execute on function versions_sharing_test_inputs from public;

insert into test_wear (org_id, dataset_id, version, shares_with, own_runs)
select org_id, dataset_id, version,
    case when has_snapshot then versions_sharing_test_inputs(org_id, dataset_id, version) end,
    coalesce(scored.runs, 0)
from versions left join (
    select org_id, dataset_id, version, count(*) as runs from runs where test_cases > 0 group by 1, 2, 3
) scored using (org_id, dataset_id, version);

-- The old count was of runs started. Nothing says whether the deleted ones had a test result, so they are taken to.
update test_wear w set own_runs = own_runs + deleted.runs
from (
    select org_id, dataset_id, min(version) as version, min(u.run_count) - count(r.id) as runs
    from test_split_uses u join versions v using (org_id, dataset_id, test_hash)
        left join runs r using (org_id, dataset_id, version)
    where (v.case_counts ->> 'test') is distinct from '0'
    group by org_id, dataset_id, test_hash
) deleted
where (w.org_id, w.dataset_id, w.version) = (deleted.org_id, deleted.dataset_id, deleted.version);
update test_wear w set run_count = (
    select sum(own_runs) from test_wear other
    where (other.org_id, other.dataset_id) = (w.org_id, w.dataset_id) and wear_together(w, other)
);

drop function count_test_split_use, refuse_results_of_finished_runs cascade;
drop table test_split_uses;

-- Refuses if the caller may not record a test result in this run. A run that has one already is not counted again.
create function check_test_run(run uuid) returns void language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    wear record;
begin
    perform require_trust('Recording a test result');
    select (select run_count from test_wear where (org_id, dataset_id, version) = (r.org_id, r.dataset_id, r.version)),
        (select max_test_runs from datasets where (org_id, id) = (r.org_id, r.dataset_id))
    into wear from runs r where r.org_id = evals_org() and r.id = run and r.test_cases = 0;
    if wear.run_count >= wear.max_test_runs then
        perform refuse('FailedPrecondition', format(
            'This test split has been scored by %s of the %s runs that the dataset allows (max_test_runs).',
            wear.run_count, wear.max_test_runs
        ), null, 'Score train and validation instead, or ask a person for fresh test cases or a higher limit.');
    end if;
end $$;
revoke execute on function check_test_run from public;
grant execute on function check_test_run to ax_request;

-- Every statement that records results ends here. A run's first test result makes it trusted, and adds to the wear.
create function admit_results() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    run runs;
    new_test_cases int;
    own test_wear;
begin
    for run in
        select r.* from (select distinct org_id, run_id from added) a,
            lateral (select * from runs where (org_id, id) = (a.org_id, a.run_id) for no key update) r
    loop
        if run.status <> 'running' then
            raise 'a finished run is frozen' using errcode = 'insufficient_privilege';
        elsif run.trusted then
            perform require_trust('Writing to a run that a trusted credential started');
        end if;
        select count(*) into new_test_cases from (
            select case_key, count(*) as trials from added where run_id = run.id and split = 'test' group by case_key
        ) a
        where run.test_cases = 0
            or trials = (select count(*) from results where (org_id, run_id, case_key) = (run.org_id, run.id, a.case_key));
        continue when new_test_cases = 0;

        if run.test_cases = 0 then
            perform from datasets where (org_id, id) = (run.org_id, run.dataset_id) for no key update;
            perform check_test_run(run.id);
            select * into own from test_wear where (org_id, dataset_id, version) = (run.org_id, run.dataset_id, run.version);
            update test_wear other set run_count = run_count + 1, own_runs = own_runs + (version = run.version)::int
            where org_id = run.org_id and dataset_id = run.dataset_id and wear_together(own, other);
        end if;
        update runs set trusted = true, test_cases = test_cases + new_test_cases where (org_id, id) = (run.org_id, run.id);
    end loop;
    return null;
end $$;
revoke execute on function admit_results from public;
create trigger admit_results after insert on results referencing new table as added
    for each statement execute function admit_results();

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

-- Who sees how a test case went. On a yes/no case a status is the answer, so an outcome is as secret as content.
--
-- The policy hides a hidden result's whole row. The functions here give back only what may be known of it: its key.
-- The next file has the totals that count it.

create function run_is_revealed(run uuid) returns boolean language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return is_trusted() and exists (
        select from runs r where r.org_id = evals_org() and r.id = run and exists (
            select from reveals
            where (org_id, dataset_id, version, user_id) = (r.org_id, r.dataset_id, r.version, revealer()) offset 0
        )
    );
end $$;
revoke execute on function run_is_revealed from public;
grant execute on function run_is_revealed to ax_request;

create policy revealed on results as restrictive for select to ax_request
    using (split <> 'test' or (select is_trusted()) and run_is_revealed(run_id));

-- The rows of one run that the policy admits. For reading them all: it asks about the reveal once, not for each row.
create function visible_results(run uuid) returns setof results language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    revealed constant boolean := run_is_revealed(run);
begin
    return query select * from results where org_id = evals_org() and run_id = run and (revealed or split <> 'test');
end $$;
revoke execute on function visible_results from public;
grant execute on function visible_results to ax_request;

-- A run's next results in the order of key and trial, which says nothing of how they went. A hidden one has only its
-- key, trial and split.
create function listed_results(run uuid, wanted_split text, after_key text, after_trial int, most int)
returns table (
    case_key text, trial int, split text, status text, scores json, latency_ms float8, cost_usd float8, tokens json,
    content_id bigint
) language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    revealed constant boolean := run_is_revealed(run);
begin
    return query
    select r.case_key, r.trial, r.split, shown.* from (
        (
            select * from results r
            where wanted_split is null and r.org_id = evals_org() and r.run_id = run
                and (r.case_key, r.trial) > (after_key, after_trial)
            order by r.case_key, r.trial limit most
        ) union all (
            -- One short index range for each status, merged.
            select r.* from unnest('{passed,failed,error,skipped,completed}'::text[]) wanted_status, lateral (
                select * from results r
                where r.org_id = evals_org() and r.run_id = run and r.split = wanted_split and r.status <= wanted_status
                    and (r.status, r.case_key, r.trial) > (wanted_status, after_key, after_trial)
                order by r.status, r.case_key, r.trial limit most
            ) r
            where wanted_split is not null order by r.case_key, r.trial limit most
        )
    ) r
    left join lateral (
        select r.status, r.scores, r.latency_ms, r.cost_usd, r.tokens, r.content_id where revealed or r.split <> 'test'
    ) shown on true;
end $$;
revoke execute on function listed_results from public;
grant execute on function listed_results to ax_request;

-- Tells a resent result from a changed one: true if it is what is stored, and null if nothing is. That would also
-- confirm a guess at a hidden result, so only the user who started the run can resend one, and only until it ends.
create function is_resent(run uuid, keys text[], trials int[], digests bytea[]) returns setof boolean language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    may_resend_test constant boolean := run_is_revealed(run) or exists (
        select from runs where org_id = evals_org() and id = run and created_by = revealer() and summary is null
    );
begin
    return query
    select (
        select r.digest = given.digest and (may_resend_test or r.split <> 'test') from results r
        where (r.org_id, r.run_id, r.case_key, r.trial) = (evals_org(), run, given.case_key, given.trial)
    )
    from unnest(keys, trials, digests) given (case_key, trial, digest);
end $$;
revoke execute on function is_resent from public;
grant execute on function is_resent to ax_request;

-- Numbers the states of each draft, so that publishing can refuse one that has changed since it was reviewed.

alter table drafts add revision bigint not null default 0, add blind_test_edit boolean not null default false;

create or replace function count_cases() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    sign constant int := tg_argv[0]::int;
    counted record;
begin
    for counted in
        select org_id, dataset_id, count(*) filter (where active and split = 'train') as train,
            count(*) filter (where active and split = 'validation') as validation,
            count(*) filter (where active and split = 'test') as test
        from changed group by org_id, dataset_id
    loop
        update drafts
        set train = train + sign * counted.train, validation = validation + sign * counted.validation,
            test = test + sign * counted.test, revision = revision + 1,
            blind_test_edit = blind_test_edit or counted.test > 0 and not is_trusted()
        where org_id = counted.org_id and dataset_id = counted.dataset_id;
    end loop;
    return null;
end $$;

-- Whoever has read the draft's changes answers for them, so a blind credential's edits can then be published.
create function accept_test_edits(dataset uuid) returns void language sql security definer set search_path = ax, pg_temp as $$
    update drafts set blind_test_edit = false
    where org_id = evals_org() and dataset_id = dataset and blind_test_edit and is_trusted()
$$;
revoke execute on function accept_test_edits from public;
grant execute on function accept_test_edits to ax_request;

-- An input's digest was of its words alone, so [[1,2],[3]] counted as a leak of [[1],[2,3]]. That of a list or an
-- object now ends with a digest of its nesting.

create function pg_temp.nesting(item jsonb) returns text language plpgsql immutable as $$
begin
    return case jsonb_typeof(item)
        when 'object' then '{' || (
            select coalesce(string_agg(pg_temp.nesting(value), '' order by key collate "C"), '') from jsonb_each(item)
        ) || '}'
        when 'array' then '[' || (
            select coalesce(string_agg(pg_temp.nesting(value), '' order by place), '')
            from jsonb_array_elements(item) with ordinality items (value, place)
        ) || ']'
        else '.'
    end;
end $$;

-- jsonb cannot hold a NUL. The next character sorts in the same place.
create temporary table nestings on commit drop as
select org_id, id as content_id, substr(sha256(convert_to(
    pg_temp.nesting(regexp_replace(input, '(?<!\\)((?:\\\\)*)\\u0000', '\1\\u0001', 'g')::jsonb), 'UTF8'
)), 1, 8) as digest
from case_contents where left(input, 1) in ('[', '{');
analyze nestings;

-- No case is edited here, so the triggers that record edits must not run.
alter table cases disable trigger user;
update cases c set normal_input_digest = normal_input_digest || n.digest
from nestings n where (n.org_id, n.content_id) = (c.org_id, c.content_id);
alter table cases enable trigger user;
update snapshot_rows s set normal_input_digest = normal_input_digest || n.digest
from nestings n where (n.org_id, n.content_id) = (s.org_id, s.content_id);

-- The content behind these is gone. A copy that ends in a zero byte matches the same words in any nesting.
insert into past_open_inputs select org_id, dataset_id, normal_input_digest || '\x00' from past_open_inputs;

drop function pg_temp.nesting;
