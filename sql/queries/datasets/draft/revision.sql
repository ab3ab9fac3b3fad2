-- name: draft_revision
select revision from drafts where dataset_id = :dataset_id;
