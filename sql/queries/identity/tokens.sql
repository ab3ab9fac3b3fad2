-- name: invitations_revoke_all
select withdraw_invitations(
    array(select i from invitations i where i.invited_by = :user_id), 'Its maker''s credentials were all revoked.'
);

-- name: authenticate
select * from ax.authenticate(:digest, :kind);

-- name: credentials_revoke_all
update credentials set revoked_at = now() where user_id = :user_id and revoked_at is null;
