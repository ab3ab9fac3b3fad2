-- name: run_rename
select rename_run(:run_id, :name);
