-- name: sign_in_methods
select exists (select from passwords where user_id = :user_id) as password,
    exists (select from sso_identities where user_id = :user_id and rtrim(issuer, '/') = rtrim(:issuer, '/')) as sso;

-- name: confirmation_add
insert into confirmations (digest, expires_at) values (:digest, now() + interval '5 minutes');

-- name: confirmation_take
delete from confirmations where digest = :digest and expires_at > now();
