-- Runs, their results, and the points of an eval's trend.

create table runs (
    org_id uuid not null default evals_org(),
    id uuid not null default gen_random_uuid(),
    eval_id uuid not null,
    dataset_id uuid not null,
    version int not null,
    name text not null,
    status text not null default 'running' check (status in ('running', 'completed', 'failed', 'cancelled')),
    content_hash text,
    metadata json not null,
    metadata_digests bytea[] not null,  -- One for each key with its value, for exact matches.
    values_digest bytea not null,  -- Tells a retried create from another run with the same name.
    graders text[] not null default '{}',
    summary json,
    created_by uuid not null default current_user_id(),
    started_at timestamptz not null,
    start_stated boolean not null,  -- Whether the caller gave started_at. If not, it is from this server's clock.
    finished_at timestamptz,
    trusted boolean not null default is_trusted(),  -- A trusted credential started it, or recorded a test result in it.
    test_cases int not null default 0,  -- How many test cases have a result in it.
    primary key (org_id, id),
    foreign key (org_id, eval_id) references evals,
    foreign key (org_id, dataset_id, version) references versions
) with (toast_tuple_target = 8160);
create unique index runs_by_name on runs (org_id, eval_id, name) where name is not null;
create index runs_by_start on runs (org_id, eval_id, started_at, id) where started_at is not null;
create index runs_by_status on runs (org_id, eval_id, status, started_at, id)
    where status is not null and started_at is not null;
create index runs_completed on runs (org_id, eval_id, finished_at, id) where status = 'completed';
alter table runs enable row level security;
grant select, insert, update (status, graders, summary, finished_at), delete on runs to ax_request;
create policy own_org on runs to ax_request using (org_id = (select evals_org()));
-- A run's totals can be read only once it has finished, so its summary is stored just after that, and only once.
create policy finished_runs_are_frozen on runs as restrictive for update to ax_request
    using (summary is null) with check (true);

-- The outcome of one trial of one case. The heldout files say who can read or record one of the test split.
create table results (
    org_id uuid not null default evals_org(),
    run_id uuid not null,
    content_id bigint,  -- The case's content. Null when the version has no snapshot.
    case_fingerprint bigint not null,  -- Of the key and body_digest; their XOR identifies a set of cases.
    latency_ms float8,
    cost_usd float8,
    trial int not null,
    case_key text collate "C" not null,
    split text collate "C" not null check (split in ('train', 'validation', 'test')),
    status text collate "C" not null check (status in ('passed', 'failed', 'error', 'skipped', 'completed')),
    tags json not null,
    scores json not null,
    failed_graders json not null,  -- Those with a failed assertion or, having no verdict, a score of 0.
    tokens json,
    body_digest bytea not null,
    digest bytea not null,  -- Of all that was recorded, to tell a resend from a change.
    primary key (org_id, run_id, case_key, trial),
    foreign key (org_id, run_id) references runs on delete cascade
);
create index results_by_split on results (org_id, run_id, split, status, case_key, trial) where split is not null;
alter table results enable row level security;
grant select, insert on results to ax_request;
create policy own_org on results to ax_request using (org_id = (select evals_org()));

-- The parts of a result that could quote its case, as JSON kept as text. The heldout file says who can read a
-- held-out row.
create table result_contents (
    org_id uuid not null default evals_org(),
    run_id uuid not null,
    dataset_id uuid not null,
    version int not null,
    trial int not null,
    held_out boolean not null,
    case_key text collate "C" not null,
    output text not null,
    error text not null,
    assertions text not null,
    events text not null,
    erased boolean not null default false,
    primary key (org_id, run_id, case_key, trial),
    foreign key (org_id, run_id) references runs on delete cascade
) with (toast_tuple_target = 8160);
alter table result_contents enable row level security;
grant select, insert on result_contents to ax_request;
create policy own_org on result_contents to ax_request using (org_id = (select evals_org()));

-- lz4 is several times faster than the default, where the server was built with it.
do $$
begin
    alter table result_contents alter output set compression lz4, alter error set compression lz4,
        alter assertions set compression lz4, alter events set compression lz4;
exception when feature_not_supported then
    null;
end $$;

-- Written when a run completes, so that a trend never reads results.
create table trend_points (
    org_id uuid not null default evals_org(),
    eval_id uuid not null,
    run_id uuid not null,
    dataset_id uuid not null,
    finished_at timestamptz not null,
    mean float8,
    ci_low float8,
    ci_high float8,
    n int not null,
    version int not null,
    rank int not null,  -- Falls as the grader's name rises, so one backward scan gives the order shown.
    is_pass_rate boolean not null,
    listed boolean not null,  -- Whether it is shown when no grader is asked for.
    split text not null,  -- Or 'all'.
    grader text not null,
    run_name text not null,
    cases_hash text not null,
    primary key (org_id, eval_id, split, finished_at, run_id, rank),
    foreign key (org_id, run_id) references runs on delete cascade
);
create index trend_points_by_run on trend_points (org_id, run_id) where run_id is not null;
alter table trend_points enable row level security;
grant select, insert on trend_points to ax_request;
create policy own_org on trend_points to ax_request using (org_id = (select evals_org()));
