-- name: publish
select publish(:dataset_id, :version, :notes, :test_exposure);

-- name: accept_test_edits
select accept_test_edits(:dataset_id);
