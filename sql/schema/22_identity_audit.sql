-- The audit log. Admins read it, and nobody changes or deletes a record.

create table audit_log (
    org_id uuid not null default current_org() references organizations,
    id uuid not null default gen_random_uuid(),
    action text not null,
    user_id uuid default current_user_id(),  -- Null for the operator.
    client_id text default current_client_id(),
    details json not null,
    created_at timestamptz not null default clock_timestamp(),
    primary key (org_id, created_at, id)
);
create index on audit_log (org_id, action, created_at, id);
alter table audit_log enable row level security;
grant select, insert on audit_log to ax_request;
create policy admins_read on audit_log for select to ax_request
    using (org_id = (select current_org()) and (select current_member_role()) = 'admin');
create policy own_acts on audit_log for insert to ax_request
    with check (org_id = (select current_org()) and user_id = (select current_user_id()));

-- A dataset's full name, for the audit log, which admins can read even while agent evals are not enabled.
create function audited_dataset(dataset uuid) returns text
language plpgsql stable strict security definer set search_path = ax, pg_temp as $$
begin
    return (
        select concat_ws(' / ', a.name, e.name, d.name)
        from (select * from datasets where org_id = administered_org() and id = dataset offset 0) d,
            lateral (select * from evals where org_id = d.org_id and id = d.eval_id offset 0) e,
            lateral (select * from agents where org_id = e.org_id and id = e.agent_id offset 0) a
    );
end $$;
revoke execute on function audited_dataset from public;
grant execute on function audited_dataset to ax_request;
