-- Datasets, and the draft of each: the cases that can still be edited.

create table datasets (
    org_id uuid not null default evals_org(),
    id uuid not null default gen_random_uuid(),
    eval_id uuid not null,
    name text not null,
    description text,
    metadata json not null,
    archived boolean not null default false,
    max_test_runs int check (max_test_runs >= 0),
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),
    primary key (org_id, id),
    foreign key (org_id, eval_id) references evals
);
create unique index dataset_name on datasets (org_id, eval_id, name) where name is not null;
create index datasets_by_age on datasets (org_id, eval_id, created_at, id) where created_at is not null;
comment on index dataset_name is 'A dataset of this eval already has that name. Use it, or choose another name.';
alter table datasets enable row level security;
grant select, insert, update (name, description, metadata, archived, max_test_runs, updated_at) on datasets to ax_request;
create policy own_org on datasets to ax_request using (org_id = (select evals_org()));

-- One row for each dataset, with its numbers of active cases by split. `edition` goes up by one at each publish.
create table drafts (
    org_id uuid not null,
    dataset_id uuid not null,
    edition int not null default 1,
    train int not null default 0,
    validation int not null default 0,
    test int not null default 0,
    revision bigint not null default 0,  -- Grows whenever a case is written.
    blind_test_edit boolean not null default false,  -- A blind credential wrote a test case, and nobody has reviewed it.
    era_room int not null default 0,  -- How many more changed cases can be published before a new era starts.
    primary key (org_id, dataset_id),
    foreign key (org_id, dataset_id) references datasets on delete cascade
);
alter table drafts enable row level security;
grant select on drafts to ax_request;
create policy own_org on drafts to ax_request using (org_id = (select evals_org()));

create function open_draft() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    insert into drafts (org_id, dataset_id) values (new.org_id, new.id);
    return null;
end $$;
revoke execute on function open_draft from public;
create trigger open_draft after insert on datasets for each row execute function open_draft();

-- Writers of one dataset take turns, so what one has read still holds when it writes. Returns the draft's edition.
create function lock_draft(dataset uuid) returns int
language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    locked int;
begin
    select edition into locked from drafts where org_id = evals_org() and dataset_id = dataset for no key update;
    return locked;
end $$;
revoke execute on function lock_draft from public;
grant execute on function lock_draft to ax_request;

-- Locks a draft that may be changed, and returns its edition.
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

-- What every member may know of a case. Digests stand in for its content.
create table cases (
    org_id uuid not null default evals_org(),
    dataset_id uuid not null,
    id uuid not null default gen_random_uuid(),
    content_id bigint not null,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),
    edition int not null,  -- The draft's edition when the case was last written.
    active boolean not null,
    has_metadata boolean not null,
    case_key text collate "C" not null,
    folded_key text collate "C" not null,  -- For search.
    split text collate "C" not null check (split in ('train', 'validation', 'test')),
    tags json not null,
    digest bytea not null,
    body_digest bytea not null,
    input_digest bytea not null,
    normal_input_digest bytea not null,  -- Ignoring case and spacing.
    expected_digest bytea not null,
    primary key (org_id, dataset_id, case_key),
    foreign key (org_id, dataset_id) references datasets on delete cascade
);
create unique index cases_by_id on cases (org_id, id) where id is not null;
create index cases_by_split on cases (org_id, dataset_id, split, case_key) where split is not null;
comment on index cases_pkey is 'A case of this dataset already has that case_key. Choose another. To change that case, '
    'find its id with dataset_cases (case_key, include_inactive) and call dataset_case_update.';
alter table cases enable row level security;
grant select, insert, update (
    content_id, updated_at, edition, active, has_metadata, split, tags,
    digest, body_digest, input_digest, normal_input_digest, expected_digest
) on cases to ax_request;
create policy own_org on cases to ax_request using (org_id = (select evals_org()));

-- Updates the draft's case counts: adds the active cases of `changed`, or with the argument -1 subtracts them.
create function count_cases() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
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
revoke execute on function count_cases from public;
create trigger count_inserted after insert on cases referencing new table as changed
    for each statement execute function count_cases('1');
create trigger count_updated after update on cases referencing new table as changed
    for each statement execute function count_cases('1');
create trigger count_replaced after update on cases referencing old table as changed
    for each statement execute function count_cases('-1');

create sequence content_ids cache 100;
grant usage on content_ids to ax_request;

-- A case's content, which is never updated: an edit writes a new row. It is JSON kept as text, so SQL never looks
-- inside it and can tell its length without reading it. The heldout file says who can read a held-out row.
create table case_contents (
    org_id uuid not null default evals_org(),
    id bigint not null,
    dataset_id uuid not null,
    held_out boolean not null,
    case_key text collate "C" not null,
    body_digest bytea not null,
    input text not null,
    expected text not null,
    metadata text not null,
    folded_text text collate "C" not null,  -- The words of input and expected, for search.
    primary key (org_id, id)
) with (toast_tuple_target = 8160);
alter table case_contents enable row level security;
grant select, insert on case_contents to ax_request;
create policy own_org on case_contents to ax_request using (org_id = (select evals_org()));

-- lz4 is several times faster than the default, where the server was built with it.
do $$
begin
    alter table case_contents alter input set compression lz4, alter expected set compression lz4,
        alter metadata set compression lz4, alter folded_text set compression lz4;
exception when feature_not_supported then
    null;
end $$;
