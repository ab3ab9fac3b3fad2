-- name: compare_totals
select metric, (totals).* from pair_totals(:base_run_id, :run_id, :metrics, :split, :tag, true, false);

-- name: compared_metadata
select (select metadata from runs where id = :base_run_id) as base, (select metadata from runs where id = :run_id) as own;
