-- name: invitations_of_newcomer
{{pending_invitations}} and i.email = :email and not exists (select from memberships where user_id = :user_id) limit 2;

-- name: account_confirmed
select id from users where email = :email and vouching_org_id is null;

-- name: account_confirm
update users set vouching_org_id = null where id = :user_id and email = :email;

-- name: sso_user
select user_id from sso_identities where issuer = :issuer and subject = :subject;

-- name: sso_link
insert into sso_identities (issuer, subject, user_id) values (:issuer, :subject, :user_id) on conflict do nothing;

-- name: sso_flow_start
insert into sso_flows (digest, next_path, invitation_digest, linking_user_id, waiting_form, expires_at)
values (:digest, :next_path, :invitation_digest, :linking_user_id, :waiting_form, now() + interval '15 minutes');

-- name: sso_flow_take
delete from sso_flows where digest = :digest and expires_at > now()
returning next_path, invitation_digest, linking_user_id, waiting_form;
