-- Adds labels, and then erasing and deleting.

-- People's verdicts on results. A label belongs to a case's content with one output and its events, and not to a run,
-- so every run of the dataset that repeats them has it. Labels are only added, and the newest counts.
create table labels (
    org_id uuid not null default evals_org(),
    dataset_id uuid not null,
    case_key text collate "C" not null,
    sequence bigint generated always as identity,
    body_digest bytea not null,
    evidence_digest bytea not null,
    -- These three are of the result that was labelled, and decide who sees the label.
    held_out boolean not null,
    version int not null,
    content_id bigint,
    passed boolean,  -- Null withdraws the labels before it.
    category text,
    comment text,
    user_id uuid not null default current_user_id(),
    created_at timestamptz not null default clock_timestamp(),
    primary key (org_id, dataset_id, case_key, sequence),
    foreign key (org_id, dataset_id) references datasets on delete cascade
);
create index labels_withdrawn on labels (org_id, dataset_id) where passed is null;
create index labels_with_category on labels (org_id, dataset_id, sequence) where category is not null;
alter table labels enable row level security;
grant select on labels to ax_request;
grant insert (dataset_id, case_key, body_digest, evidence_digest, held_out, version, content_id, passed, category, comment)
    on labels to ax_request;
create policy own_org on labels to ax_request using (org_id = (select evals_org()));

-- A comment may quote the case, and a verdict is an outcome. So the label of a test case is hidden as its content is.
create policy revealed on labels as restrictive to ax_request using (
    not held_out or (select is_trusted()) and (
        exists (select from case_contents c where c.id = labels.content_id and c.held_out offset 0)
        or exists (
            select from reveals r
            where r.dataset_id = labels.dataset_id and r.version = labels.version and r.user_id = (select revealer())
            offset 0
        )
    )
);

-- What a reviewer judged. It leaves out when events happened, and those of graders, which a regrade replaces.
-- PostgreSQL cannot look into JSON that holds a NUL, so that is spelled as another character.
create function evidence_digest(output text, events text) returns bytea language plpgsql stable as $$
begin
    return sha256(convert_to(output || coalesce((
        select string_agg(concat(';', event -> 'type', ',', event -> 'name', ',', event -> 'data'), '' order by place)
        from json_array_elements(replace(events, '\u0000', '\u2400')::json) with ordinality listed (event, place)
        where event ->> 'type' <> 'grader' and json_typeof(event -> 'data' -> 'grader') is distinct from 'string'
    ), ''), 'UTF8'));
end $$;

-- A result's labels, newest first. Its digest is worked out only if its case has any.
create function labels_of(dataset uuid, run uuid, key text, trial_number int, body bytea) returns setof labels
language sql stable as $$
    select * from labels
    where dataset_id = dataset and case_key = key and body_digest = body and evidence_digest = (
        select evidence_digest(output, events) from result_contents
        where run_id = run and case_key = key and trial = trial_number
    )
    order by sequence desc
$$;

-- The order of review. A fingerprint is a hash of the case, so the order is random and the same in every run.
create index results_in_review_order on results (org_id, run_id, case_fingerprint) where case_fingerprint is not null;

-- The case that each reviewer of a run has in front of them, so that no other is shown it for a while.
create table review_claims (
    org_id uuid not null default evals_org(),
    run_id uuid not null,
    user_id uuid not null default current_user_id(),
    case_key text collate "C" not null,
    expires_at timestamptz not null,
    -- The search for their next case resumes at this fingerprint. All of the cases before it had labels.
    resume_at bigint not null,
    cases_before int not null,
    queue_state text,  -- What could undo that. While it stays the same, nothing has.
    primary key (org_id, run_id, user_id),
    foreign key (org_id, run_id) references runs on delete cascade
);
alter table review_claims enable row level security;
grant select, insert, update on review_claims to ax_request;
create policy own_org on review_claims to ax_request using (org_id = (select evals_org()));
create policy own_claim on review_claims as restrictive for update to ax_request using (user_id = (select current_user_id()));

alter table result_contents add erased boolean not null default false;
revoke delete on datasets from ax_request;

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

-- The operator's deletion of a person or an organization. What a person recorded stays, under an id that names nobody.

create function delete_user(person uuid) returns void language plpgsql as $$
declare
    address constant text := (select email from users where id = person);
    -- Several accounts may use one address. Then only this one's organizations forget it.
    shared constant boolean := exists (select from users where email = address and id <> person);
    own_orgs uuid[];
begin
    delete from memberships where user_id = person;
    with gone as (delete from departures where user_id = person returning org_id)
    select array_agg(org_id) into own_orgs from gone;
    delete from invitations where invited_by = person or email = address and (not shared or org_id = any (own_orgs));
    delete from credentials where user_id = person;
    delete from passwords where user_id = person;
    delete from sso_identities where user_id = person;
    delete from sso_flows where linking_user_id = person;
    delete from review_claims where user_id = person;
    delete from users where id = person;

    -- The names of a person's tokens and apps are their own words too.
    update audit_log set details = (details::jsonb - 'email' - 'name')::json
    where details ->> 'email' = address and (not shared or org_id = any (own_orgs))
        or user_id = person and action in ('app_connected', 'app_disconnected');
    insert into audit_log (org_id, action, details)
    select unnest(own_orgs), 'user_deleted', json_build_object('member_id', person);
end $$;
revoke execute on function delete_user from public;

-- Its people go with it, unless another organization knows them.
create function delete_organization(org uuid) returns void language plpgsql as $$
declare
    people uuid[];
begin
    perform from organizations where id = org for update;
    perform drop_dataset(org, id) from unnest(array(select id from datasets where org_id = org)) id;
    delete from evals where org_id = org;
    delete from agents where org_id = org;
    delete from invitations where org_id = org;

    update credentials set org_id = null where org_id = org and kind = 'session';
    with recursive doomed as (
        select id from credentials where org in (org_id, client_org_id)
        union
        select c.id from credentials c join doomed on c.parent_id = doomed.id
    )
    delete from credentials where id in (select id from doomed);
    delete from oauth_clients where org_id = org;

    people := array(
        select user_id from memberships where org_id = org union select user_id from departures where org_id = org
        union select id from users where vouching_org_id = org
    );
    -- The triggers would refuse to remove the last admin, and would record each removal.
    alter table memberships disable trigger user;
    delete from memberships where org_id = org;
    alter table memberships enable trigger user;
    delete from departures where org_id = org;

    -- An address that only this organization vouched for must not become a confirmed one.
    update users u set vouching_org_id = known.org_id
    from (select org_id, user_id from memberships union all select org_id, user_id from departures) known
    where u.vouching_org_id = org and known.user_id = u.id;
    people := array(
        select unnest(people) except select user_id from memberships except select user_id from departures
    );
    -- Other organizations' invitations to these addresses are theirs to keep.
    update users set email = null where id = any (people);
    perform delete_user(person) from unnest(people) person;
    delete from audit_log where org_id = org;
    delete from organizations where id = org;
end $$;
revoke execute on function delete_organization from public;
