-- name: compare_totals
select * from pair_totals(:base_run_id, :run_id, :grader, :split);

-- name: case_values
select case_key, min(split) as split, min(case_fingerprint) as fingerprint, min(tags::text) as tags,
    avg(metric_value(status, scores, :grader)) as value
from visible_results(:run_id) group by case_key;

-- name: changed_cases
-- A full join is always a merge or a hash, so no estimate can make it quadratic.
select case_key, split, change, base, candidate, tags::json from (
    select case_key, c.split, b.value as base, c.value as candidate, c.tags,
        case when b.fingerprint = c.fingerprint and change_between(b.value, c.value) <> 0 then
            case when (c.value > b.value) = :higher_is_better then 'fixed' else 'broken' end
        end collate "C" as change
    from ({{case_values run_id=base_run_id}}) b full join ({{case_values}}) c using (case_key) offset 0
) changes
where coalesce(split = :split, true) and coalesce(change = :change, true) and (change, case_key) > (:after_change, :after_key)
order by change, case_key limit :limit;
