-- What signing in needs. Operations can read none of it.

create table passwords (
    user_id uuid primary key references users,
    hash text not null  -- Argon2id.
);
alter table passwords enable row level security;
grant select, insert, update, delete on passwords to ax_auth;
create policy sign_in on passwords to ax_auth using (true);

create table sso_identities (
    issuer text not null,
    subject text not null,
    user_id uuid not null references users,
    primary key (issuer, subject),
    unique (user_id, issuer)
);
alter table sso_identities enable row level security;
grant select, insert, update, delete on sso_identities to ax_auth;
create policy sign_in on sso_identities to ax_auth using (true);

-- A visit to the identity provider that has not come back yet.
create table sso_flows (
    digest bytea primary key,  -- Of the state and the browser's cookie together.
    next_path text not null,
    invitation_digest bytea,
    linking_user_id uuid references users,
    expires_at timestamptz not null
);
alter table sso_flows enable row level security;
grant select, insert, update, delete on sso_flows to ax_auth;
create policy sign_in on sso_flows to ax_auth using (true);

-- Recent attempts, counted to slow down guessing.
create table attempts (
    digest bytea primary key,  -- Of what is counted, such as an email or network address.
    used integer not null,
    expires_at timestamptz not null
);
alter table attempts enable row level security;
grant select, insert, update, delete on attempts to ax_auth;
create policy sign_in on attempts to ax_auth using (true);
