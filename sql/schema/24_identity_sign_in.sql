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
    expires_at timestamptz not null,
    waiting_form bytea  -- A form to go on with, encrypted under the browser's cookie.
);
alter table sso_flows enable row level security;
grant select, insert, update, delete on sso_flows to ax_auth;
create policy sign_in on sso_flows to ax_auth using (true);

-- A visit to the identity provider that checked a person afresh, for one form.
create table confirmations (
    digest bytea primary key,  -- Of a random proof, the user, and the form's address and fields.
    expires_at timestamptz not null
);
alter table confirmations enable row level security;
grant select, insert, delete on confirmations to ax_auth;
create policy sign_in on confirmations to ax_auth using (true);

-- A console form that is taking effect, or has, so that a repeat does nothing.
create table sent_forms (
    digest bytea primary key,  -- Of the form's address and fields, one of which is random.
    outcome bytea,  -- The response, encrypted under those fields.
    sent_at timestamptz not null default now(),
    expires_at timestamptz not null
);
alter table sent_forms enable row level security;
grant select, insert, update, delete on sent_forms to ax_auth;
create policy sign_in on sent_forms to ax_auth using (true);

-- Recent attempts, counted to slow down guessing.
create table attempts (
    digest bytea primary key,  -- Of what is counted, such as an email or network address.
    used integer not null,
    expires_at timestamptz not null
);
alter table attempts enable row level security;
grant select, insert, update, delete on attempts to ax_auth;
create policy sign_in on attempts to ax_auth using (true);
