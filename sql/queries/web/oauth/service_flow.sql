-- name: oauth_service_grant
select id as credential_id, client_id, scopes from credentials
where user_id = :user_id and client_id = :client_id and revoked_at is null;
