-- name: name_to_delete
select coalesce(
    (select name from datasets where id = :dataset_id), (select name from evals where id = :eval_id),
    (select name from agents where id = :agent_id)
) as name;

-- name: deletion
select * from delete_within(:agent_id, :eval_id, :dataset_id, :dry_run);
