-- Versions, and publishing the draft as one. A version is never changed or deleted.

create table versions (
    org_id uuid not null default evals_org(),
    dataset_id uuid not null,
    version int not null check (version > 0),
    id uuid not null default gen_random_uuid(),
    has_snapshot boolean not null,
    content_hash text,
    split_hashes json,
    case_counts json,
    test_hash text not null,  -- Equal between versions with the same test split. Without a snapshot: unique.
    test_exposure json,  -- How many test cases were found exposed at publishing.
    notes text,
    published_by uuid not null default current_user_id(),
    created_at timestamptz not null default clock_timestamp(),
    era int check ((era is not null) = has_snapshot),  -- Where its snapshot rows are.
    primary key (org_id, dataset_id, version),
    foreign key (org_id, dataset_id) references datasets
);
create unique index versions_by_id on versions (org_id, id) where id is not null;
alter table versions enable row level security;
grant select, insert on versions to ax_request;
create policy own_org on versions to ax_request using (org_id = (select evals_org()));
create policy snapshots_come_from_publish on versions as restrictive for insert to ax_request
    with check (not has_snapshot);

create function audit_version() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    insert into audit_log (org_id, action, details) values (
        new.org_id, case when new.has_snapshot then 'version_published' else 'version_registered' end,
        json_build_object('dataset_id', new.dataset_id, 'version', new.version, 'content_hash', new.content_hash)
    );
    return null;
end $$;
revoke execute on function audit_version from public;
create trigger audit_version after insert on versions for each row execute function audit_version();

-- A case as it stood in every version with a snapshot from from_version up to, but not including, to_version.
--
-- Versions are grouped into eras, each numbered by its first version. A row is repeated in every era that its range
-- reaches, so reading a version passes over only the changes of its own era. The rows with from_version >= era are
-- the originals, and so the whole history once.
create table snapshot_rows (
    org_id uuid not null,
    dataset_id uuid not null,
    content_id bigint not null,
    from_version int not null,
    to_version int not null default 2147483647,
    case_key text collate "C" not null,
    split text collate "C" not null,
    tags json not null,
    digest bytea not null,
    body_digest bytea not null,
    input_digest bytea not null,
    normal_input_digest bytea not null,
    expected_digest bytea not null,
    era int not null,
    primary key (org_id, dataset_id, era, case_key, to_version, from_version)
);
create index snapshot_rows_by_split on snapshot_rows (org_id, dataset_id, era, split, case_key, to_version, from_version)
    where split is not null;
create unique index case_history on snapshot_rows (org_id, dataset_id, case_key, body_digest, from_version)
    where from_version >= era;
create index test_input_history on snapshot_rows (org_id, dataset_id, normal_input_digest, from_version)
    where from_version >= era and split = 'test';
alter table snapshot_rows enable row level security;
grant select on snapshot_rows to ax_request;
create policy own_org on snapshot_rows to ax_request using (org_id = (select evals_org()));

create function snapshot(org uuid, dataset uuid, number int) returns setof snapshot_rows language sql stable as $$
    select * from snapshot_rows
    where org_id = org and dataset_id = dataset and from_version <= number and to_version > number
        and era = (select era from versions where org_id = org and dataset_id = dataset and version = number)
$$;
revoke execute on function snapshot from public;

create function shown_hash(digest bytea) returns text language sql immutable return 'sha256:' || encode(digest, 'hex');

-- Returns the number, or refuses it if the dataset has that version. Lock the draft first.
create function unused_version(dataset uuid, number int) returns int language plpgsql as $$
begin
    if exists (select from versions where org_id = evals_org() and dataset_id = dataset and version = number) then
        perform refuse('AlreadyExists', format(
            'Version %s exists, and cannot be replaced. If this was a retry, it is done; dataset_diff shows what '
            'the draft has changed since. The next number is %s.',
            number, (select max(version)::bigint + 1 from versions where org_id = evals_org() and dataset_id = dataset)
        ));
    end if;
    return number;
end $$;

-- Snapshots the active cases, writing rows only for those written since the last publish. Once an era has seen
-- half as many changes as it began with cases, the next starts. So copies never cost more than twice the changes.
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
