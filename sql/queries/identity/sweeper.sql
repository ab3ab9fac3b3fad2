-- name: sweep_oauth_access_tokens
delete from tokens where kind = 'bearer' and expires_at < now();

-- name: sweep_oauth_clients
delete from oauth_clients where expires_at < now();

-- name: sweep_invitations
delete from invitations where expires_at < now();

-- name: sweep_credentials
-- A session that was signed out stays until it expires, since the next one opens in its organization.
delete from credentials where expires_at < now() or (revoked_at < now() and kind <> 'session');

-- name: sweep_sso_flows
delete from sso_flows where expires_at < now();

-- name: sweep_confirmations
delete from confirmations where expires_at < now();

-- name: sweep_sent_forms
delete from sent_forms where expires_at < now();

-- name: sweep_form_outcomes
-- The row stays, so that the form still cannot take effect again.
update sent_forms set outcome = null where outcome is not null and sent_at < now() - interval '1 hour';

-- name: sweep_attempts
delete from attempts where expires_at < now();
