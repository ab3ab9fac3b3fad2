-- name: sent_form_claim
insert into sent_forms (digest, expires_at) values (:digest, now() + :lifetime::interval) on conflict do nothing;

-- name: sent_form
-- One that has no outcome after some minutes never will: it was swept, or its process was killed.
select outcome, outcome is not null or sent_at < now() - interval '15 minutes' as settled
from sent_forms where digest = :digest;

-- name: sent_form_finish
update sent_forms set outcome = :outcome where digest = :digest;

-- name: sent_form_release
delete from sent_forms where digest = :digest;
