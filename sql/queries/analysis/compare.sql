-- name: changed_cases
select case when (candidate > base) = :higher_is_better then 'fixed' else 'broken' end collate "C" as change, *
from changed_cases(:base_run_id, :run_id, :metric, :split, :tag) order by change, case_key collate "C";
