-- name: judged_results
select * from visible_results(:run_id)
where (status in ('passed', 'failed', 'error') or :only_scores and status = 'completed')
    and coalesce(split = :split, true) and (:tag::text is null or tags::jsonb ? :tag);

-- name: failure_groups
-- Every group, and one of the kind 'all'. A group's sample puts the cases whose evidence anyone can read first.
-- A case fails if any of its trials did. Passing cases are only counted, by their list of tags.
with judged as materialized (
    select case_key, min(split) as split, min(tags::text collate "C") as tags,
        bool_or(status in ('failed', 'error')) as failed, bool_or(status = 'error') as errored
    from ({{judged_results}}) r group by case_key
), members as (
    select 'error' as kind, 'error' as name, case_key, split from judged where errored
    union all
    select distinct 'grader', grader collate "C", r.case_key, r.split
    from ({{judged_results}}) r, json_array_elements_text(r.failed_graders) grader
    -- Where lower is better, a score of 0 is no failure.
    where r.status in ('failed', 'error') and case
        when grader = any (:lower_is_better::text[]) then (r.scores ->> grader)::float8 is distinct from 0 else true
    end
    union all
    select 'tag', tag collate "C", case_key, split
    from judged, json_array_elements_text(tags::json) tag where failed and tags <> '[]'
)
select 'all' as kind, '' as name, count(*) as count, (select count(*) from judged) as cases,
    coalesce((array_agg(case_key order by split = 'test', case_key))[1:5], '{}') as case_keys
from judged where failed
union all
select kind, name, max(count), coalesce(sum(cases)::bigint, (select count(*) from judged)), max(case_keys)
from (
    select kind, name, count(*) as count, null::bigint as cases,
        (array_agg(case_key order by split = 'test', case_key))[1:5] as case_keys
    from members group by kind, name
    union all
    select 'tag', tag collate "C", 0, cases, null
    from (select tags, count(*) as cases from judged group by tags) lists, json_array_elements_text(tags::json) tag
) parts
group by kind, name having max(count) > 0;

-- name: tag_totals
select * from tag_totals(:run_id, :metric, :split, :tag);
