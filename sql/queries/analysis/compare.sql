-- name: case_values
-- The metric on each case of a run, averaged over its trials. It is null where no trial has one.
select case_key, min(split) as split, min(case_fingerprint) as fingerprint, avg(value) as value,
    bool_and(value in (0, 1)) as rate
from (
    select case_key, split, case_fingerprint, case
        when :grader::text is not null then (scores ->> :grader)::float8
        when status = 'passed' then 1 when status in ('failed', 'error') then 0
    end as value
    from results where run_id = :run_id
) r
group by case_key;

-- name: compare
-- A full join is always a merge or a hash, so no estimate can make it quadratic.
with pairs as materialized (
    select case_key, coalesce(c.split, b.split) as split, b.value as base, c.value as candidate,
        b.rate and c.rate as rate,
        -- The same scores summed in another order may differ in their last bits.
        case when b.fingerprint = c.fingerprint then case
            when abs(c.value - b.value) * 1e12 <= abs(b.value) then 0 else c.value - b.value
        end end as difference,
        case
            when b.fingerprint <> c.fingerprint then 'changed'
            when b.value is not null and c.value is not null then null
            when b.value is not null and (c.fingerprint is not null or :same_version or exists (
                select from ({{snapshot}}) s
                where s.case_key = b.case_key and s.body_digest = (
                    select body_digest from results where run_id = :base_run_id and case_key = b.case_key limit 1
                )
                offset 0
            )) then 'missing'
            else 'other'
        end as excluded
    from ({{case_values run_id=base_run_id}}) b
    full join ({{case_values}}) c using (case_key)
    where coalesce(coalesce(c.split, b.split) = :split, true)
)
select (
    select coalesce(json_agg(sums), '[]') from (
        select split, excluded, count(*) as n, avg(base) as base_mean, avg(candidate) as mean,
            avg(difference) as delta, coalesce(stddev_samp(difference), 0) as deviation,
            count(*) filter (where difference > 0) as rose, count(*) filter (where difference < 0) as fell,
            bool_and(base in (0, 1) and candidate in (0, 1)) as binary, bool_and(rate) as rate
        from pairs group by excluded, rollup (split)
    ) sums
) as sums, (
    select coalesce(json_agg(page order by change, case_key), '[]') from (
        select *, (select tags from results r where run_id = :run_id and r.case_key = listed.case_key limit 1) as tags
        from (
            select * from (
                select case_key, split,
                    case when (difference > 0) = :higher_is_better then 'fixed' else 'broken' end collate "C" as change,
                    base, candidate
                from pairs where difference <> 0
            ) changes
            where coalesce(change = :change, true) and (change, case_key) > (:after_change, :after_key)
            order by change, case_key limit :limit
        ) listed
    ) page
) as page;
