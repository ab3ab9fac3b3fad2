-- name: takes_writes
select not pg_is_in_recovery();
