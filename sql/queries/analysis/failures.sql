-- name: judged_results
select * from visible_results(:run_id)
where status in ('passed', 'failed', 'error') and coalesce(split = :split, true);

-- name: failure_groups
-- A group's sample puts the cases whose evidence can be read first.
-- A case fails if any of its trials did. Passing cases are only counted, by their list of tags.
with judged as materialized (
    select case_key, min(split) as split, min(tags::text collate "C") as tags, bool_or(status <> 'passed') as failed,
        bool_or(status = 'error') as errored
    from ({{judged_results}}) r group by case_key
), totals as (
    select (select count(*) from judged) as cases, count(*) as count, count(*) filter (where errored) as errors,
        (array_agg(case_key order by split = 'test', case_key))[1:5] as case_keys
    from judged where failed
), by_grader as (
    select name, count(*) as count, (array_agg(case_key order by split = 'test', case_key))[1:5] as case_keys
    from (
        select distinct r.case_key, r.split, grader collate "C" as name
        from ({{judged_results}}) r, json_array_elements_text(r.failed_graders) grader
        -- Where lower is better, a score of 0 is no failure.
        where r.status <> 'passed' and case
            when grader = any (:lower_is_better::text[]) then (r.scores ->> grader)::float8 is distinct from 0 else true
        end
    ) failed
    group by name
), by_tag as (
    select name, sum(cases)::bigint as cases, max(count) as count, max(case_keys) as case_keys
    from (
        select tag collate "C" as name, 0 as cases, count(*) as count,
            (array_agg(case_key order by split = 'test', case_key))[1:5] as case_keys
        from judged, json_array_elements_text(tags::json) tag where failed and tags <> '[]' group by 1
        union all
        select tag collate "C", cases, 0, null
        from (select tags, count(*) as cases from judged group by tags) lists, json_array_elements_text(tags::json) tag
    ) parts
    group by name
)
select (select to_json(totals) from totals) as totals, (
    select coalesce(json_agg(page), '[]') from (
        select kind, name, count, cases, count::float8 / cases as rate, case_keys
        from (
            select 'grader' as kind, name, (select cases from totals) as cases, count, case_keys from by_grader
            union all
            select 'tag', name, cases, count, case_keys from by_tag where count > 0
        ) groups
        where :after_count::bigint is null or (-count, kind, name) > (-:after_count, :after_kind, :after_name)
        order by count desc, kind, name limit :limit
    ) page
) as page;
