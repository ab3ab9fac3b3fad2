-- name: oauth_consent_organizations
select * from consent_organizations(:session_id, :client_org_id);
