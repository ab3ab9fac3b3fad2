-- name: enter
select * from enter(
    :credential_id, :unchecked_token, :least_role, :needs_evals, :may_reveal,
    :org_id, :org_id_name, :agent_id, :agent_id_name, :eval_id, :eval_id_name,
    :dataset_id, :dataset_id_name, :run_id, :run_id_name, :base_run_id, :base_run_id_name
);
