-- name: labels_wait_for_erasure
select pg_advisory_xact_lock_shared(hashtextextended('labels' || dataset_id, 0)) from runs where id = :run_id;

-- name: label_categories
-- A test case's label is read only if the very result that was labelled can be.
select category from (
    select category from labels l
    where dataset_id = :dataset_id and category is not null
        and (not held_out or exists ({{own_reveals}} and dataset_id = l.dataset_id and version = l.version offset 0))
    order by sequence desc limit :recent
) recent
group by category order by count(*) desc, category limit :limit;

-- name: results_to_label
-- One row for each label, in order. `found` is false if the run has no such result, and `hidden` if it cannot be seen.
select r.trial, r.trial is not null as found, r.status is null as hidden,
    (select erased from result_contents where run_id = :run_id and case_key = r.case_key and trial = r.trial)
from unnest(:case_key::text[], :trial::int[]) given (case_key, trial)
left join lateral (
    select * from listed_results(:run_id, null, given.case_key, coalesce(given.trial, 1) - 1, 1) r
    where r.case_key = given.case_key and coalesce(r.trial = given.trial, true)
) r on true;

-- name: labels_insert
-- A label that only repeats its author's newest is not added again.
insert into labels (dataset_id, case_key, body_digest, evidence_digest, held_out, version, content_id, passed, category, comment)
select c.dataset_id, r.case_key, r.body_digest, evidence_digest(c.output, c.events), c.held_out, c.version, r.content_id,
    given.passed, given.category, given.comment
from unnest(:case_key::text[], :trial::int[], :passed::boolean[], :category::text[], :comment::text[])
        given (case_key, trial, passed, category, comment),
    lateral (select * from results where run_id = :run_id and case_key = given.case_key and trial = given.trial offset 0) r,
    lateral (select * from result_contents where run_id = :run_id and case_key = r.case_key and trial = r.trial offset 0) c
where not exists (
    select from (select * from labels_of(c.dataset_id, :run_id, r.case_key, r.trial, r.body_digest) limit 1) newest
    where (newest.user_id, newest.passed, newest.category, newest.comment)
        is not distinct from (:user_id, given.passed, given.category, given.comment)
    offset 0
);
