-- How far a test split can still be relied on: which inputs were once readable, and how many runs have used it.

-- Inputs that a draft case outside the test split once had, before it was edited or moved into the test split.
create table past_open_inputs (
    org_id uuid not null,
    dataset_id uuid not null,
    normal_input_digest bytea not null,
    primary key (org_id, dataset_id, normal_input_digest),
    foreign key (org_id, dataset_id) references datasets on delete cascade
);
alter table past_open_inputs enable row level security;
grant select on past_open_inputs to ax_request;
create policy own_org on past_open_inputs to ax_request using (org_id = (select evals_org()));

-- Writes an audit record when a case leaves the test split, and fills past_open_inputs.
create function record_case_history() returns trigger
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    if old.split = 'test' and new.split <> 'test' then
        insert into audit_log (org_id, action, details) values (old.org_id, 'case_left_test', json_build_object(
            'dataset_id', old.dataset_id, 'case_key', old.case_key, 'split', new.split
        ));
    elsif old.split <> 'test' and (new.split = 'test' or new.normal_input_digest <> old.normal_input_digest) then
        insert into past_open_inputs values (old.org_id, old.dataset_id, old.normal_input_digest)
        on conflict do nothing;
    end if;
    return null;
end $$;
revoke execute on function record_case_history from public;
create trigger record_case_history after update on cases for each row
    when (old.split <> new.split or old.normal_input_digest <> new.normal_input_digest)
    execute function record_case_history();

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

-- Inputs are compared ignoring case and spacing, so a cosmetic edit resets nothing. One input that has been there
-- all along settles it, so the others' histories are seldom read.
create function versions_sharing_test_inputs(org uuid, dataset uuid, number int) returns int4multirange
language plpgsql stable as $$
declare
    possible constant int4multirange := int4multirange(int4range((
        select coalesce(min(version), number) from versions
        where org_id = org and dataset_id = dataset and (case_counts ->> 'test')::int > 0
    ), number + 1));
    sharing int4multirange := '{}';
    input bytea;
begin
    for input in select normal_input_digest from snapshot(org, dataset, number) where split = 'test' loop
        select (sharing + range_agg(int4range(from_version, to_version))) * possible into sharing from (
            select from_version, to_version from snapshot_rows
            where org_id = org and dataset_id = dataset and normal_input_digest = input
                and from_version >= era and split = 'test'
            order by from_version
        ) spans;
        exit when sharing = possible;
    end loop;
    return sharing;
end $$;
revoke execute on function versions_sharing_test_inputs from public;

-- Gives a new version the wear of those that it shares test inputs with. Once a test split has been scored, only a
-- trusted credential may publish other keys or content for it. Tags are free to change.
create function start_wear() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    previous versions;
    worn test_wear;
    replaces_scored boolean;
    -- Otherwise a blind credential's edits would go out with the next trusted publish, such as CI's.
    unvouched constant boolean := not is_trusted() or new.has_snapshot and (
        select blind_test_edit from drafts where org_id = new.org_id and dataset_id = new.dataset_id
    );
    wear test_wear := (new.org_id, new.dataset_id, new.version, null, 0, 0);
begin
    -- Publishing and a run's first test result take turns here, so neither can slip past the other.
    perform from datasets where org_id = new.org_id and id = new.dataset_id for no key update;
    -- Numbers only go up, so whoever took the last one would keep these test cases in place for good.
    if new.version > 2100000000 and not exists (
        select from versions where org_id = new.org_id and dataset_id = new.dataset_id and version = new.version - 1
    ) then
        perform require_trust('Skipping to a version number above 2,100,000,000');
    end if;
    select * into previous from versions
    where org_id = new.org_id and dataset_id = new.dataset_id and version < new.version and has_snapshot
        and (new.has_snapshot or not is_trusted())
    order by version desc limit 1;
    replaces_scored := unvouched and exists (
        select from test_wear
        where org_id = new.org_id and dataset_id = new.dataset_id and version >= coalesce(previous.version, 0)
            and run_count > 0
    );

    if new.has_snapshot then
        select * into worn from test_wear
        where org_id = new.org_id and dataset_id = new.dataset_id and version = previous.version;

        if previous.test_hash = new.test_hash and not isempty(worn.shares_with) then
            wear.shares_with := worn.shares_with + int4multirange(int4range(previous.version, new.version + 1));
            wear.run_count := worn.run_count;
        else
            wear.shares_with := versions_sharing_test_inputs(new.org_id, new.dataset_id, new.version);
            select coalesce(sum(own_runs), 0) into wear.run_count from test_wear other
            where org_id = new.org_id and dataset_id = new.dataset_id and wear_together(wear, other);
            if unvouched and (replaces_scored or wear.run_count > 0) and exists (
                select from (
                    select * from snapshot(new.org_id, new.dataset_id, previous.version)
                    union all
                    select * from snapshot(new.org_id, new.dataset_id, new.version)
                ) both_versions
                where split = 'test' group by case_key, body_digest having count(*) = 1
            ) then
                perform require_trust('The draft changes a test split that has been scored. Publishing it');
                perform refuse('FailedPrecondition',
                    'The draft changes a test split that has been scored, and a credential without heldout:reveal has '
                    'edited its test cases. Nothing was published.', 'expected_draft_revision',
                    'Have a person review dataset_diff, then give its draft_revision as expected_draft_revision. '
                    'To undo the edits, they can run `ax datasets restore --test-only` (dataset_draft_restore over HTTP).');
            end if;
        end if;
        update drafts set blind_test_edit = false where org_id = new.org_id and dataset_id = new.dataset_id;
    elsif replaces_scored and not exists (
        select from versions where org_id = new.org_id and dataset_id = new.dataset_id and version > new.version
    ) then
        -- Runs score the latest version by default, and one without a snapshot takes any results and has no wear.
        perform require_trust('Registering a version above one whose test split has been scored');
    end if;
    insert into test_wear select wear.*;
    return null;
end $$;
revoke execute on function start_wear from public;
create trigger start_wear after insert on versions for each row execute function start_wear();

-- Whoever has read the draft's changes answers for them, so a blind credential's edits can then be published.
create function accept_test_edits(dataset uuid) returns void language sql security definer set search_path = ax, pg_temp as $$
    update drafts set blind_test_edit = false
    where org_id = evals_org() and dataset_id = dataset and blind_test_edit and is_trusted()
$$;
revoke execute on function accept_test_edits from public;
grant execute on function accept_test_edits to ax_request;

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
