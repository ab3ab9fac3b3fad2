-- name: graded_results
-- `verdict` is whether a result passed or, given a grader, whether that one passed it. It is null where there is none.
select *, case
    when :grader::text is null then case when status = 'passed' then true when status in ('failed', 'error') then false end
    when :lower_is_better and scores -> :grader is not null then (scores ->> :grader)::float8 = 0
        or (scores ->> :grader)::float8 < 0.5 and not failed_graders::jsonb ? :grader
    when failed_graders::jsonb ? :grader then false
    when scores -> :grader is not null then true
end as verdict
from ({{reviewable_results}}) r;

-- name: results_of_run
select * from results where run_id = :run_id;

-- name: agreement
-- Trials that repeat one output share its label, which counts once. The sample is the labelled start of the queue.
with labelled as materialized (
    select distinct on (r.case_key, l.sequence) r.case_key, r.trial, r.split, r.verdict, l.passed, l.category, l.comment,
        l.user_id, l.created_at,
        r.case_fingerprint <= coalesce((
            select case_fingerprint - 1 from ({{unlabelled_results}} order by case_fingerprint limit 1) first_gap
        ), r.case_fingerprint) and exists (
            select from ({{reviewable_results}}) queued where queued.case_key = r.case_key and queued.trial = r.trial offset 0
        ) as sampled
    from (select distinct case_key from labels where dataset_id = :dataset_id) keys,
        lateral ({{graded_results reviewable_results=results_of_run}} where case_key = keys.case_key offset 0) r,
        lateral (select * from labels_of(:dataset_id, :run_id, r.case_key, r.trial, r.body_digest) limit 1) l
    where l.passed is not null
    order by r.case_key, l.sequence, r.trial
)
select (
    select coalesce(json_agg(tally), '[]') from (
        select verdict, passed, count(*) as labelled, count(*) filter (where sampled) as sampled
        from labelled group by verdict, passed
    ) tally
) as tallies, (
    select coalesce(json_agg(kind), '[]') from (
        select category, count(*) filter (where not passed) as failed, count(*) filter (where passed) as passed
        from labelled where category is not null group by category order by 2 desc, category limit :categories
    ) kind
) as categories, (
    select coalesce(json_agg(page), '[]') from (
        select case_key, trial, split, verdict as grader_passed, passed, category, comment,
            user_id as author, rfc3339(created_at) as created_at
        from labelled where verdict <> passed and (case_key, trial) > (:after_key, :after_trial)
        order by case_key, trial limit :limit
    ) page
) as page;

-- name: labels_state
select count(*) as labels, count(*) filter (where evidence_digest = '') as erased_labels,
    (select count(*) from ({{erasures}}) e) as erased_contents
from labels where dataset_id = :dataset_id;

-- name: label_authors
select wanted as id, (select coalesce(email, name) from users where id = wanted) as name from unnest(:ids::uuid[]) wanted;

-- name: labels_needed
select count(*) from ({{unerased_results}} order by case_fingerprint limit :limit) r
where (select passed from labels_of(:dataset_id, :run_id, r.case_key, r.trial, r.body_digest) limit 1) is null;

-- name: first_trials
select * from (
    select distinct on (case_key) * from visible_results(:run_id) order by case_key, trial
) r
where status <> 'skipped';

-- name: verdict_counts
select verdict, count(*) as cases from ({{graded_results reviewable_results=first_trials}}) r group by verdict;
