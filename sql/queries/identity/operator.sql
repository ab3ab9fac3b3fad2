-- name: operator_org_create
insert into organizations (name) values (:name) on conflict (name) do nothing returning id;

-- name: operator_org_find
select id from organizations where name = :org or id::text = lower(:org);

-- name: operator_org_entitle
update organizations set agent_evals = :agent_evals where id = :org_id and agent_evals <> :agent_evals;

-- name: operator_accounts
-- The accounts that use an address, each with its role in the organization if it has one.
select u.id, (select m.role from memberships m where m.user_id = u.id and m.org_id = :org_id) as role
from users u where u.email = :email;

-- name: operator_user_confirmed
insert into users (email) values (:email)
on conflict (email) where vouching_org_id is null do update set email = excluded.email
returning id;

-- name: operator_member_set
insert into memberships (org_id, user_id, role) values (:org_id, :user_id, :role)
on conflict (org_id, user_id) do update set role = excluded.role;

-- name: operator_member_remove
delete from memberships where org_id = :org_id and user_id = :user_id;

-- name: operator_sso_unlink
delete from sso_identities where user_id = :user_id;

-- name: operator_audit
insert into audit_log (org_id, action, details) values (:org_id, :action, :details);

-- name: operator_audit_reset
insert into audit_log (org_id, action, details)
select m.org_id, 'password_reset', json_build_object('member_id', u.id, 'email', u.email)
from memberships m join users u on u.id = m.user_id where u.id = :user_id;

-- name: operator_token_issue
with credential as (
    insert into credentials (kind, user_id, org_id, name, scopes)
    values ('personal', :user_id, :org_id, 'Issued by the operator', :scopes)
    returning id
)
insert into tokens (digest, credential_id, kind, scopes) select :digest, id, 'bearer', :scopes from credential;

-- name: password_set
insert into passwords (user_id, hash) values (:user_id, :hash)
on conflict (user_id) do update set hash = excluded.hash;

-- name: password_of_user
select hash from passwords where user_id = :user_id;

-- name: operator_user_delete
select delete_user(:user_id);

-- name: operator_org_delete
select delete_organization(:org_id);

-- name: operator_org_holds
select (select count(*) from memberships where org_id = :org_id) as members,
    (select count(*) from datasets where org_id = :org_id) as datasets,
    (select count(*) from runs where org_id = :org_id) as runs;
