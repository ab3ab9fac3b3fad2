-- Who sees held-out content.
--
-- It is stored in case_contents and result_contents alone. The restrictive policies here narrow each table's own_org
-- policy: a held-out row is read only with a trusted credential, by a user who has revealed a version that holds it.

-- The caller's user, but only if the caller is trusted.
create function revealer() returns uuid language sql stable
    return case when is_trusted() then current_user_id() end;

-- A user's decision to see the test split of one version. It cannot be changed or taken back.
create table reveals (
    org_id uuid not null default evals_org(),
    dataset_id uuid not null,
    user_id uuid not null default revealer(),
    version int not null,
    id uuid not null default gen_random_uuid(),
    has_snapshot boolean not null,  -- A version without one may be numbered inside the range of a snapshot row.
    client_id text default current_client_id(),
    reason text,
    created_at timestamptz not null default clock_timestamp(),
    primary key (org_id, dataset_id, version, user_id),
    foreign key (org_id, dataset_id, version) references versions
);
create index reveals_by_age on reveals (org_id, dataset_id, created_at, id) where created_at is not null;
alter table reveals enable row level security;
grant select, insert on reveals to ax_request;
create policy own_org on reveals to ax_request using (org_id = (select evals_org()));
create policy own_reveal on reveals as restrictive for insert to ax_request with check (
    user_id = (select revealer()) and has_snapshot = (
        select v.has_snapshot from versions v where v.dataset_id = reveals.dataset_id and v.version = reveals.version
    )
);

create function audit_reveal() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    insert into audit_log (org_id, action, details) values (
        new.org_id, 'version_revealed',
        json_build_object('dataset_id', new.dataset_id, 'version', new.version, 'reason', new.reason)
    );
    return null;
end $$;
revoke execute on function audit_reveal from public;
create trigger audit_reveal after insert on reveals for each row execute function audit_reveal();

-- A test case can be read once the user has revealed a version that holds a case with the same key and content.
-- `offset 0` keeps each check an index lookup for the row at hand, instead of a hash of the whole table.
create policy revealed on case_contents as restrictive for select to ax_request using (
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

-- A test case's result can be read once the user has revealed the version that its run used.
create policy revealed on result_contents as restrictive for select to ax_request using (
    not held_out or exists (
        select from reveals r
        where r.dataset_id = result_contents.dataset_id and r.version = result_contents.version
            and r.user_id = (select revealer())
        offset 0
    )
);

-- Deletes a case's old content unless a version holds it, so a case moved into the test split leaves no readable copy.
create function drop_unpublished_content() returns trigger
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
revoke execute on function drop_unpublished_content from public;
create trigger drop_replaced_content after update on cases for each row when (old.content_id <> new.content_id)
    execute function drop_unpublished_content();
create trigger drop_deleted_content after delete on cases for each row execute function drop_unpublished_content();
