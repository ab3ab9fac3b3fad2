-- name: enter
select org_id, role, resolve_chain(:links, :ids, :names) as ids
from enter(:credential_id, :scopes, :org_id, :org_name, :operation, :least_role, :needs_evals);

-- name: duplicate_message
select obj_description(to_regclass('ax.' || quote_ident(:index)), 'pg_class');
