-- name: import_begin
-- The keys seen so far stay in the database, so that the server's memory does not grow with the file.
savepoint before_import;
create temporary table import_keys (case_key text collate "C" primary key) on commit drop;

-- name: import_note_keys
-- Returns a key that an earlier batch had, if there is one.
with noted as (
    insert into pg_temp.import_keys select unnest(:case_key::text[]) on conflict do nothing returning case_key
)
select unnest(:case_key::text[]) except select case_key from noted limit 1;

-- name: import_deactivate_missing
update cases c set active = false, edition = ({{draft_edition}}), updated_at = moment_after(updated_at)
where dataset_id = :dataset_id and active
    and not exists (select from pg_temp.import_keys k where k.case_key = c.case_key offset 0);

-- name: import_undo
rollback to before_import;
