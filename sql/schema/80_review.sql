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
