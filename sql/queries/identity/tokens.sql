-- name: invitations_revoke_all
delete from invitations where invited_by = :user_id;

-- name: authenticate
select * from ax.authenticate(:digest, :kind);

-- name: credentials_revoke_all
update credentials set revoked_at = now() where user_id = :user_id and revoked_at is null;
