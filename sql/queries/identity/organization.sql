-- name: organization_get
select id, name, agent_evals as agent_evals_enabled, own_clients_only, rfc3339(created_at) as created_at
from organizations where id = :org_id;

-- name: organization_update
update organizations set own_clients_only = :own_clients_only
where id = :org_id and own_clients_only <> :own_clients_only;

-- name: organization_switch
select switch_organization();
