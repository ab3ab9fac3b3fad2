-- The service's roles, the transaction's context, and small shared functions.
--
-- The service never works as the owner. Operations run as ax_request, which sees one organization through
-- row-level security. Sign-in and OAuth run as ax_auth, which sees identities and no eval data.
-- Roles belong to the cluster, so the query migration_roles makes these two before any migration runs.

grant usage on schema ax to ax_request, ax_auth;

-- Who is calling. enter() sets these, and the policies read them. A setting reads '' once its transaction has ended.
create function current_org() returns uuid language sql stable
    return nullif(current_setting('ax.org_id', true), '')::uuid;
create function current_user_id() returns uuid language sql stable
    return nullif(current_setting('ax.user_id', true), '')::uuid;
create function current_credential_id() returns uuid language sql stable
    return nullif(current_setting('ax.credential_id', true), '')::uuid;
create function current_client_id() returns text language sql stable
    return nullif(current_setting('ax.client_id', true), '');
create function current_member_role() returns text language sql stable
    return nullif(current_setting('ax.member_role', true), '');
create function has_scope(scope text) returns boolean language sql stable
    return coalesce(scope = any (nullif(current_setting('ax.scopes', true), '')::text[]), false);
-- The caller's organization, but only if it has agent evals enabled.
create function evals_org() returns uuid language sql stable
    return nullif(current_setting('ax.evals_org_id', true), '')::uuid;
-- The caller's organization, but only if the caller is one of its admins.
create function administered_org() returns uuid language sql stable
    return case when current_member_role() = 'admin' then current_org() end;

-- Stops the transaction with one of the service's error codes, such as 'NotFound', and a message that is safe to show.
-- `argument` is the argument to change, and `advice` a sentence on how, which is shown after the message.
-- The comment on a unique index serves the same purpose: it is the message for a duplicate.
create function refuse(code text, message text, argument text default null, advice text default null) returns void
language plpgsql as $$
begin
    raise using errcode = 'AX000', detail = code, message = message,
        column = coalesce(argument, ''), hint = coalesce(advice, '');
end $$;

-- Whether both the caller's token and role allow held-out content. A caller that is not trusted is blind.
create function is_trusted() returns boolean language sql stable
    return has_scope('heldout:reveal') and coalesce(current_member_role() <> 'viewer', false);

-- JSON that was checked when it was stored. A cast to this goes into a reply as `json` does, without parsing it again.
create domain raw_json as varchar;

create function rfc3339(moment timestamptz) returns text language sql stable
    return to_char(timezone('UTC', moment), 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"');

-- Later than the last change, even if the clock has stepped back.
create function moment_after(previous timestamptz) returns timestamptz language sql
    return greatest(clock_timestamp(), previous + interval '1 microsecond');

-- One row: the secret that signs page tokens. It is in the database so that every replica has the same one.
create table signing_key (secret bytea primary key);
insert into signing_key values (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));
alter table signing_key enable row level security;
grant select on signing_key to ax_auth;
create policy service_reads on signing_key for select to ax_auth using (true);
