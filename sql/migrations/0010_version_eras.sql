-- Groups versions into eras, and tallies how each case has gone, so that reads cost the same however long the history.
-- Publishing, erasing and restoring a draft come here too, since they read the eras.

-- The versions so far make one era, and the next that changes anything starts another.
alter table drafts add era_room int not null default 0;
alter table versions add era int;
update versions set era = 1 where has_snapshot;
alter table versions add check ((era is not null) = has_snapshot);
alter table snapshot_rows add era int not null default 1, drop constraint snapshot_rows_pkey,
    add primary key (org_id, dataset_id, era, case_key, to_version, from_version);
alter table snapshot_rows alter era drop default;
drop index snapshot_rows_by_split;
create index snapshot_rows_by_split on snapshot_rows (org_id, dataset_id, era, split, case_key, to_version, from_version)
    where split is not null;
create unique index case_history on snapshot_rows (org_id, dataset_id, case_key, body_digest, from_version)
    where from_version >= era;
create index test_input_history on snapshot_rows (org_id, dataset_id, normal_input_digest, from_version)
    where from_version >= era and split = 'test';

-- JSON that was checked when it was stored. A cast to this goes into a reply as `json` does, without parsing it again.
create domain raw_json as varchar;

create function edit_draft(dataset uuid) returns int language plpgsql as $$
declare
    edition constant int := lock_draft(dataset);
begin
    if edition is null then
        perform refuse('NotFound', 'It was deleted a moment ago. List again to see what there is.');
    elsif (select archived from datasets where org_id = evals_org() and id = dataset) then
        perform refuse('FailedPrecondition',
            'The dataset is archived. To change it, first set archived to false (dataset_update).');
    end if;
    return edition;
end $$;

create function snapshot(org uuid, dataset uuid, number int) returns setof snapshot_rows language sql stable as $$
    select * from snapshot_rows
    where org_id = org and dataset_id = dataset and from_version <= number and to_version > number
        and era = (select era from versions where org_id = org and dataset_id = dataset and version = number)
$$;
revoke execute on function snapshot from public;

alter policy revealed on case_contents using (
    not held_out or (select revealer()) is not null and exists (
        select from snapshot_rows s
        where s.dataset_id = case_contents.dataset_id and s.case_key = case_contents.case_key
            and s.body_digest = case_contents.body_digest and s.from_version >= s.era
            and exists (
                select from reveals r
                where r.dataset_id = s.dataset_id and r.version >= s.from_version and r.version < s.to_version
                    and r.user_id = (select revealer()) and r.has_snapshot
                offset 0
            )
        order by s.from_version desc offset 0
    )
);

-- One lookup for each id. With `id = any (ids)`, a plan made while the table was small reads the whole organization.
create function content_addresses(org uuid, ids bigint[]) returns tid[] language sql stable
    return array(select (select ctid from case_contents where org_id = org and id = wanted) from unnest(ids) wanted);
revoke execute on function content_addresses from public;

create function publish(dataset uuid, number int, version_notes text, exposure json) returns void
language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    org constant uuid := evals_org();
    draft drafts;
    latest bigint;
    hashes bytea[];
    written tid[];  -- The cases written since the last publish, in key order. The lock keeps them in place.
    eras int[];
    its_era int;
begin
    select * into strict draft from drafts where org_id = org and dataset_id = dataset for no key update;
    perform unused_version(dataset, number);
    select max(version) into latest from versions where org_id = org and dataset_id = dataset;
    if number < latest then
        perform refuse('FailedPrecondition',
            format('Version %s is below the latest, %s. Publish as %s.', number, latest, latest + 1));
    elsif draft.train + draft.validation + draft.test = 0 then
        perform refuse('FailedPrecondition', 'The draft has no active case. Add some with dataset_cases_upsert first.');
    end if;

    select array[
        sha256(coalesce(string_agg(digest, '') filter (where active and split = 'train'), '')),
        sha256(coalesce(string_agg(digest, '') filter (where active and split = 'validation'), '')),
        sha256(coalesce(string_agg(digest, '') filter (where active and split = 'test'), ''))
    ], array_agg(address) filter (where edition = draft.edition) into hashes, written
    from (
        select ctid as address, edition, active, split, digest
        from cases where org_id = org and dataset_id = dataset order by case_key
    ) c;

    select array_agg(distinct era), max(era) into eras, its_era
    from versions where org_id = org and dataset_id = dataset and has_snapshot;
    if its_era is not null then
        update snapshot_rows set to_version = number where ctid = any (array(
            select (
                select s.ctid from snapshot_rows s
                where s.org_id = org and s.dataset_id = dataset and s.era = reached
                    and s.case_key = open.case_key and s.to_version > number
            )
            from unnest(written) address, lateral (
                select case_key, from_version from snapshot_rows
                where org_id = org and dataset_id = dataset and era = its_era and to_version > number
                    and case_key = (select case_key from cases where ctid = address)
                offset 0
            ) open, unnest(eras[width_bucket(open.from_version, eras):]) reached
        ));
    end if;

    draft.era_room := draft.era_room - coalesce(cardinality(written), 0);
    if draft.era_room < 0 then
        insert into snapshot_rows
        select org, dataset, content_id, from_version, to_version, case_key, split, tags,
            digest, body_digest, input_digest, normal_input_digest, expected_digest, number
        from snapshot_rows where org_id = org and dataset_id = dataset and era = its_era and to_version > number;
        its_era := number;
        draft.era_room := (draft.train + draft.validation + draft.test) / 2;
    end if;
    insert into snapshot_rows (
        org_id, dataset_id, content_id, from_version, case_key, split, tags,
        digest, body_digest, input_digest, normal_input_digest, expected_digest, era
    )
    select org, dataset, content_id, number, case_key, split, tags,
        digest, body_digest, input_digest, normal_input_digest, expected_digest, its_era
    from unnest(written) address, lateral (select * from cases where ctid = address offset 0) c where active;
    update drafts set edition = edition + 1, era_room = draft.era_room where org_id = org and dataset_id = dataset;

    insert into versions (
        dataset_id, version, has_snapshot, content_hash, split_hashes, case_counts, test_hash, test_exposure, notes, era
    )
    select dataset, number, true, shown_hash(sha256(hashes[1] || hashes[2] || hashes[3])),
        to_json(shown), to_json(counts), shown.test, exposure, version_notes, its_era
    from (select shown_hash(hashes[1]), shown_hash(hashes[2]), shown_hash(hashes[3])) shown (train, validation, test),
        (select draft.train, draft.validation, draft.test) counts (train, validation, test);
end $$;
revoke execute on function publish from public;
grant execute on function publish to ax_request;

create or replace function drop_unpublished_content() returns trigger
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    delete from case_contents
    where org_id = old.org_id and id = old.content_id and not exists (
        select from snapshot_rows s
        where s.org_id = old.org_id and s.dataset_id = old.dataset_id and s.case_key = old.case_key
            and s.body_digest = old.body_digest and s.from_version >= s.era and s.content_id = old.content_id
        order by s.from_version desc offset 0
    );
    return null;
end $$;

create or replace function versions_sharing_test_inputs(org uuid, dataset uuid, number int) returns int4multirange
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

-- The split in which a run's version holds a case, or null if it does not or the case is erased.
create function split_in_version(run runs, wanted_key text, fingerprint bigint) returns text
language plpgsql stable as $$
begin
    return (
        select split from snapshot(run.org_id, run.dataset_id, run.version) s
        where case_key = wanted_key and case_fingerprint(case_key, body_digest) = fingerprint and not exists (
            select from erased_contents e
            where (e.org_id, e.dataset_id, e.content_id) = (s.org_id, s.dataset_id, s.content_id) offset 0
        )
    );
end $$;
revoke execute on function split_in_version from public;

-- Blanks all that these cases have ever held, with their results' evidence and their labels' words.
-- Digests and scores stay, so no hash or summary changes.
create function erase_cases(
    dataset uuid, keys text[], reason text, out cases int, out results int, out labels int
) language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    org constant uuid := evals_org();
    run_ids uuid[];
    wanted text;
    contents bigint[];
    published_as_test boolean;
    blanked int;
begin
    if not is_acting_admin() then
        raise insufficient_privilege;
    end if;
    -- Writers of labels and of the draft, new runs and running ones all wait, so that none stores what this would miss.
    perform pg_advisory_xact_lock(hashtextextended('labels' || dataset, 0));
    perform lock_draft(dataset);
    perform from versions where org_id = org and dataset_id = dataset for update;
    run_ids := array(
        select id from runs
        where org_id = org and eval_id = (select eval_id from datasets where org_id = org and id = dataset)
            and started_at >= '-infinity' and dataset_id = dataset
        for no key update
    );
    select 0, 0, 0 into cases, results, labels;

    foreach wanted in array keys loop
        select array_agg(content_id), bool_or(split = 'test') into contents, published_as_test from (
            select content_id, split from snapshot_rows
            where org_id = org and dataset_id = dataset and case_key = wanted and from_version >= era order by body_digest
        ) history;
        contents := array(
            select content_id from ax.cases where org_id = org and dataset_id = dataset and case_key = wanted
            union
            select unnest(contents)
        );
        if published_as_test and exists (
            select from test_wear where org_id = org and dataset_id = dataset and run_count > 0
        ) then
            perform require_trust('An erased case is no longer run, so erasing one of a scored test split');
        end if;

        update result_contents set output = 'null', error = 'null', assertions = '[]', events = '[]', erased = true
        where org_id = org and run_id = any (run_ids) and case_key = wanted;
        get diagnostics blanked = row_count;
        if blanked = 0 and contents = '{}' then
            perform refuse('NotFound', format('case_keys: the dataset has no case %L. Nothing was erased.', wanted));
        end if;
        results := results + blanked;

        update case_contents set input = 'null', expected = 'null', metadata = '{}', folded_text = ''
        where ctid = any (content_addresses(org, contents));
        insert into erased_contents select org, dataset, unnest(contents), wanted on conflict do nothing;
        -- Without its digest a label matches no result, so it no longer counts.
        update ax.labels set category = null, comment = null, evidence_digest = ''
        where org_id = org and dataset_id = dataset and case_key = wanted;
        get diagnostics blanked = row_count;
        select cases + 1, labels + blanked into cases, labels;
    end loop;
    -- An editor that was open on such a case must not save its old text over the erasure.
    update ax.cases set updated_at = moment_after(updated_at)
    where org_id = org and dataset_id = dataset and case_key = any (keys);
    insert into audit_log (action, details)
    values ('cases_erased', json_build_object('dataset_id', dataset, 'case_keys', keys, 'reason', reason));
end $$;
revoke execute on function erase_cases from public;
grant execute on function erase_cases to ax_request;

-- Only the functions below call this, once they have checked the caller.
create function drop_dataset(org uuid, dataset uuid) returns void language plpgsql as $$
begin
    -- The tallies go before the runs, so that no run is subtracted from them. None can finish meanwhile.
    perform from runs
    where org_id = org and eval_id = (select eval_id from datasets where org_id = org and id = dataset)
        and started_at >= '-infinity' and dataset_id = dataset
    for update;
    delete from case_tallies where org_id = org and dataset_id = dataset;
    delete from runs
    where org_id = org and eval_id = (select eval_id from datasets where org_id = org and id = dataset)
        and started_at >= '-infinity' and dataset_id = dataset;
    delete from reveals where org_id = org and dataset_id = dataset;
    delete from versions where org_id = org and dataset_id = dataset;
    with published as (delete from snapshot_rows where org_id = org and dataset_id = dataset returning content_id)
    delete from case_contents where ctid = any (content_addresses(org, array(select content_id from published)));
    delete from datasets where org_id = org and id = dataset;
end $$;
revoke execute on function drop_dataset from public;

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

insert into case_tallies
select run.org_id, run.dataset_id, case split when 'test' then run.version else 0 end as test_version,
    count(*) filter (where passed), count(*) filter (where run.status = 'completed'), case_key, body_digest
from runs run, lateral (
    select case_key, split, body_digest, bool_or(status = 'passed') as passed from results
    where org_id = run.org_id and run_id = run.id and status not in ('skipped', 'completed')
    group by case_key, split, body_digest
) r
where run.status <> 'running' group by run.org_id, run.dataset_id, test_version, case_key, body_digest;

-- Gives the draft's cases the values that a version holds, and deactivates those that it lacks. With test_only, it
-- touches only the cases that are test cases on either side. A case points at the version's content again, so
-- nothing hidden is copied or returned.
create function restore_draft(dataset uuid, number int, test_only boolean, out restored int, out deactivated int)
language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    org constant uuid := evals_org();
    its_edition int;
    differing text[];
    added tid[];
begin
    perform require_trust('Restoring the draft');
    its_edition := edit_draft(dataset);
    if not exists (select from versions where org_id = org and dataset_id = dataset and version = number and has_snapshot) then
        perform refuse('FailedPrecondition', 'Only a version with a snapshot can be restored.');
    end if;

    select array_agg(case_key) filter (where s.digest is not null), array_agg(address) filter (where s.digest is null)
    into differing, added
    from snapshot(org, dataset, number) s
    full join (select ctid as address, * from cases where org_id = org and dataset_id = dataset) c using (case_key)
    where s.digest is distinct from case when c.active then c.digest end
        and (not test_only or 'test' in (s.split, c.split));

    update cases set active = false, edition = its_edition, updated_at = moment_after(updated_at) where ctid = any (added);
    get diagnostics deactivated = row_count;
    -- No case ever leaves the draft, so every row conflicts. A conflict is found through the key, unlike a join.
    insert into cases as c (
        org_id, dataset_id, edition, content_id, case_key, folded_key, split, tags, active, has_metadata,
        digest, body_digest, input_digest, normal_input_digest, expected_digest
    )
    select org, dataset, its_edition, content_id, case_key, '', split, tags, true,
        (select metadata <> '{}' from case_contents where org_id = org and id = s.content_id),
        digest, body_digest, input_digest, normal_input_digest, expected_digest
    from unnest(differing) wanted, lateral (select * from snapshot(org, dataset, number) where case_key = wanted offset 0) s
    on conflict (org_id, dataset_id, case_key) do update
    set edition = excluded.edition, updated_at = moment_after(c.updated_at),
        split = excluded.split, tags = excluded.tags, active = true, digest = excluded.digest,
        content_id = excluded.content_id, has_metadata = excluded.has_metadata, body_digest = excluded.body_digest,
        input_digest = excluded.input_digest, normal_input_digest = excluded.normal_input_digest,
        expected_digest = excluded.expected_digest;
    get diagnostics restored = row_count;

    perform accept_test_edits(dataset);
    insert into audit_log (action, details) values ('draft_restored', json_build_object(
        'dataset_id', dataset, 'version', number, 'test_only', test_only, 'restored', restored, 'deactivated', deactivated
    ));
end $$;
revoke execute on function restore_draft from public;
grant execute on function restore_draft to ax_request;
