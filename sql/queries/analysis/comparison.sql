-- name: compare_totals
select metric, (totals).* from pair_totals(:base_run_id, :run_id, :metrics, :split, :tag, true);

-- name: compared_runs
select *, (select metadata from runs where id = compared.id) from ({{metric_keys}}) compared;
