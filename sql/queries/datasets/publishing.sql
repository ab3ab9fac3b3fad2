-- name: publish
select publish(:dataset_id, :version, :notes, :test_exposure);

-- name: draft_revision
select revision from drafts where dataset_id = :dataset_id;

-- name: accept_test_edits
select accept_test_edits(:dataset_id);
