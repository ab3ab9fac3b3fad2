-- name: migration_ledger_exists
select to_regclass('ax.schema_migrations') is not null;

-- name: migration_lock
-- Held by the transaction and not the session, so that it works through PgBouncer. The key is arbitrary.
set local lock_timeout = 0;
set local statement_timeout = 0;
select pg_advisory_xact_lock(7022085309);

-- name: migration_ledger_create
-- With no policy and no grant, the ledger is the owner's alone.
create schema if not exists ax;
set local search_path = ax;
create table if not exists schema_migrations (
    name text primary key,
    checksum text not null,
    applied_at timestamptz not null default now()
);
alter table schema_migrations enable row level security;

-- name: migrations_applied
select name, checksum from ax.schema_migrations;

-- name: migration_roles
-- Leaves the first migration no role to grant. Its GRANT ... TO CURRENT_USER crashes some Supabase servers.
do $$
declare
    wanted text;
    has_set_option boolean := current_setting('server_version_num')::int >= 160000;
begin
    foreach wanted in array array['ax_request', 'ax_auth'] loop
        begin
            if to_regrole(wanted) is null then
                execute format('create role %I nologin nobypassrls', wanted);
            end if;
        exception when duplicate_object or unique_violation then
            null;  -- Roles belong to the cluster, and another database in it got there first.
        end;
        if not pg_has_role(wanted, case when has_set_option then 'set' else 'member' end) then
            execute format('grant %I to %I %s', wanted, current_user, case when has_set_option then 'with set true' end);
        end if;
    end loop;
end $$;

-- name: migration_record
insert into ax.schema_migrations (name, checksum) values (:name, :checksum);
