-- name: publish
select publish(:dataset_id, :version, :notes, :test_exposure);
