-- name: sign_in_methods
select exists (select from passwords where user_id = :user_id) as password,
    exists (select from sso_identities where user_id = :user_id and rtrim(issuer, '/') = rtrim(:issuer, '/')) as sso;
