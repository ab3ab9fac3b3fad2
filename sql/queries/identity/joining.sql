-- name: pending_invitations
select l.digest, i.org_id, o.name as org_name, i.email, i.role
from invitation_links l
join invitations i on (i.org_id, i.id) = (l.org_id, l.invitation_id)
join organizations o on o.id = i.org_id
where i.expires_at > now();

-- name: invitation_of_link
{{pending_invitations}} and l.digest = :digest;

-- name: invitation_accept
select accept_invitation(:digest, :user_id);
