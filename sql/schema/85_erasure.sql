-- Erasing cases, and deleting what has been published. These are the only ways in which a version changes.

create function is_acting_admin() returns boolean language sql stable
    return has_scope('org:admin') and coalesce(current_member_role() = 'admin', false);

-- The contents that have been erased. Everyone may know that, also of a case that they could not read.
create table erased_contents (
    org_id uuid not null,
    dataset_id uuid not null,
    content_id bigint not null,
    case_key text collate "C" not null,
    primary key (org_id, dataset_id, content_id),
    foreign key (org_id, dataset_id) references datasets on delete cascade
);
alter table erased_contents enable row level security;
grant select on erased_contents to ax_request;
create policy own_org on erased_contents to ax_request using (org_id = (select evals_org()));

-- One lookup for each id. With `id = any (ids)`, a plan made while the table was small reads the whole organization.
create function content_addresses(org uuid, ids bigint[]) returns tid[] language sql stable
    return array(select (select ctid from case_contents where org_id = org and id = wanted) from unnest(ids) wanted);
revoke execute on function content_addresses from public;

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

-- Deletes an agent, one of its evals or a dataset of that eval: the last that is not null, with all that it holds.
-- It counts what goes and makes every check either way, and with dry_run deletes nothing.
create function delete_within(
    agent uuid, eval uuid, dataset uuid, dry_run boolean,
    out evals int, out datasets int, out cases int, out versions int, out runs int
) language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    org constant uuid := evals_org();
    eval_ids uuid[];
    doomed uuid;
    dataset_ids uuid[];
    scored boolean := false;
begin
    -- Each lock keeps anything new from being put inside meanwhile.
    perform from agents where org_id = org and id = agent and eval is null for update;
    eval_ids := case
        when dataset is not null then '{}'
        when eval is not null then array(select id from ax.evals where org_id = org and id = eval for update)
        else array(select id from ax.evals where org_id = org and agent_id = agent and created_at >= '-infinity' for update)
    end;
    dataset_ids := case
        when dataset is not null then array[dataset]
        else array(select id from ax.datasets where org_id = org and eval_id = any (eval_ids) and created_at >= '-infinity')
    end;
    select cardinality(eval_ids), 0, 0, 0, 0 into evals, datasets, cases, versions, runs;
    foreach doomed in array dataset_ids loop
        continue when lock_draft(doomed) is null;
        datasets := datasets + 1;
        cases := cases + (select train + validation + test from drafts where org_id = org and dataset_id = doomed);
        versions := versions + (select count(*) from ax.versions where org_id = org and dataset_id = doomed);
        runs := runs + (
            select count(*) from ax.runs
            where org_id = org and eval_id = (select eval_id from ax.datasets where org_id = org and id = doomed)
                and started_at >= '-infinity' and dataset_id = doomed
        );
        scored := scored or exists (select from test_wear where org_id = org and dataset_id = doomed and run_count > 0);
    end loop;

    if versions > 0 and not is_acting_admin() then
        perform refuse('FailedPrecondition',
            'It holds a published version, which only an admin can delete, with the scope org:admin.', null,
            'Archive the dataset instead, or ask an admin to use the console or `ax login --admin`.');
    elsif scored then
        perform require_trust('Deleting a dataset whose test split has been scored');
    end if;
    if not dry_run then
        perform drop_dataset(org, id) from unnest(dataset_ids) id;
        delete from ax.evals where org_id = org and id = any (eval_ids);
        delete from agents where org_id = org and id = agent and eval is null;
    end if;
end $$;
revoke execute on function delete_within from public;
grant execute on function delete_within to ax_request;

-- A finished run is frozen but for its name.
create function rename_run(run uuid, new_name text) returns void language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    update runs set name = new_name where org_id = evals_org() and id = run;
    update trend_points set run_name = new_name where org_id = evals_org() and run_id = run;
end $$;
revoke execute on function rename_run from public;
grant execute on function rename_run to ax_request;
comment on index runs_by_name is 'A run of this eval already has that name. Choose another name.';
