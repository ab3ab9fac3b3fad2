-- name: reviewable_results
-- The first trial of each visible case that was not skipped. The test of the reveal only saves the policy work.
select * from results r
where run_id = :run_id and (split <> 'test' or (select run_is_revealed(:run_id))) and status <> 'skipped'
    and (trial = 1 or trial = (select min(trial) from results where run_id = :run_id and case_key = r.case_key));

-- name: unerased_results
-- Every fingerprint passes the comparison, which is there to admit the index of the review order.
{{reviewable_results}} and case_fingerprint >= '-9223372036854775808'
    and not (select erased from result_contents where run_id = :run_id and case_key = r.case_key and trial = r.trial);

-- name: unlabelled_results
{{unerased_results}} and case_fingerprint >= :start
    and (select passed from labels_of(:dataset_id, :run_id, r.case_key, r.trial, r.body_digest) limit 1) is null;

-- name: review_page
select case_key, trial, case_fingerprint from ({{unlabelled_results}} order by case_fingerprint limit :limit) r;

-- name: review_take_turns
select pg_advisory_xact_lock(hashtextextended(:run_id::text, 0));

-- name: review_position
-- A case that had a label can lose it by a withdrawal. Others can come before it by a reveal, or while the run goes on.
select run.dataset_id, state.queue_state, own.resume_at, coalesce(own.cases_before, 0) as cases_before,
    array(select case_key from review_claims where run_id = :run_id and user_id <> :user_id and expires_at > now()) as taken
from (select * from runs where id = :run_id offset 0) run
cross join lateral (
    select case when run.status <> 'running' then concat(run_is_revealed(run.id), count(*)) end as queue_state
    from labels where dataset_id = run.dataset_id and passed is null
) state
left join lateral (
    select * from review_claims where run_id = :run_id and user_id = :user_id offset 0
) own on own.queue_state = state.queue_state;

-- name: review_cases_between
select count(*) filter (where case_fingerprint < :first_open) as before_first_open, count(*) as before_claimed
from ({{reviewable_results}} and case_fingerprint >= :start and case_fingerprint < :claimed order by case_fingerprint) r;

-- name: review_claim
insert into review_claims (run_id, case_key, expires_at, resume_at, cases_before, queue_state)
values (:run_id, :case_key, now() + :hold::interval, :resume_at, :cases_before, :queue_state)
on conflict (org_id, run_id, user_id) do update
set (case_key, expires_at, resume_at, cases_before, queue_state)
    = (excluded.case_key, excluded.expires_at, excluded.resume_at, excluded.cases_before, excluded.queue_state);
