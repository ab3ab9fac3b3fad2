-- name: restore_draft
select * from restore_draft(:dataset_id, :version, :test_only);
