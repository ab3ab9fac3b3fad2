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

-- name: migration_record
insert into ax.schema_migrations (name, checksum) values (:name, :checksum);
