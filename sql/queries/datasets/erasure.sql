-- name: erasures
select content_id from erased_contents where dataset_id = :dataset_id;

-- name: erase_cases
select * from erase_cases(:dataset_id, :case_keys, :reason);
