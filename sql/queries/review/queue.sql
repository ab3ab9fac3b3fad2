-- name: reviewable_results
-- The first trial of each visible case that was not skipped. The test of the reveal only saves the policy work.
select * from results r
where run_id = :run_id and (split <> 'test' or (select run_is_revealed(:run_id))) and status <> 'skipped'
    and (trial = 1 or trial = (select min(trial) from results where run_id = :run_id and case_key = r.case_key));

-- name: unlabelled_results
{{reviewable_results}} and case_fingerprint >= :start
    and not (select erased from result_contents where run_id = :run_id and case_key = r.case_key and trial = r.trial)
    and (select passed from labels_of(:dataset_id, :run_id, r.case_key, r.trial, r.body_digest) limit 1) is null;

-- name: review_page
select case_key, trial, case_fingerprint from ({{unlabelled_results}} order by case_fingerprint limit :limit) r;

-- name: review_take_turns
select pg_advisory_xact_lock(hashtextextended(:run_id::text, 0));

-- name: review_claim
with free as (
    {{unlabelled_results}} and not exists (
        select from review_claims c
        where c.run_id = :run_id and c.case_key = r.case_key and c.user_id <> :user_id and c.expires_at > now() offset 0
    )
    order by case_fingerprint limit 1
), claimed as (
    insert into review_claims (run_id, case_key, expires_at) select run_id, case_key, now() + :hold::interval from free
    on conflict (org_id, run_id, user_id) do update set case_key = excluded.case_key, expires_at = excluded.expires_at
)
select case_key, trial, (
    select count(*) from ({{reviewable_results}} and case_fingerprint < free.case_fingerprint) earlier
) + 1 as place
from free;
