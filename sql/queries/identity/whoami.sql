-- name: own_user
select id, email, name, is_service from users where id = :user_id;

-- name: own_organizations
select * from credential_organizations(:credential_id);
