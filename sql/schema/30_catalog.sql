-- Agents and their evals.

-- The `is not null` predicates on indexes, here and in the other files, are always true. Each keeps the planner from
-- choosing its index for a query that does not name the column, which it may do while it has no statistics.
create table agents (
    org_id uuid not null default evals_org() references organizations,
    id uuid not null default gen_random_uuid(),
    name text not null,
    description text,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),
    primary key (org_id, id)
);
create unique index agent_name on agents (org_id, name) where name is not null;
create index agents_by_age on agents (org_id, created_at, id) where created_at is not null;
comment on index agent_name is 'An agent of this organization already has that name. Use it, or choose another name.';
alter table agents enable row level security;
grant select, insert, update (name, description, updated_at) on agents to ax_request;
create policy own_org on agents to ax_request using (org_id = (select evals_org()));

create table evals (
    org_id uuid not null default evals_org(),
    id uuid not null default gen_random_uuid(),
    agent_id uuid not null,
    name text not null,
    description text,
    graders json not null,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),
    primary key (org_id, id),
    foreign key (org_id, agent_id) references agents
);
create unique index eval_name on evals (org_id, agent_id, name) where name is not null;
create index evals_by_age on evals (org_id, agent_id, created_at, id) where created_at is not null;
comment on index eval_name is 'An eval of this agent already has that name. Use it, or choose another name.';
alter table evals enable row level security;
grant select, insert, update (name, description, graders, updated_at) on evals to ax_request;
create policy own_org on evals to ax_request using (org_id = (select evals_org()));
