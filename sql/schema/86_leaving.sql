-- The operator's deletion of a person or an organization. What a person recorded stays, under an id that names nobody.

create function delete_user(person uuid) returns void language plpgsql as $$
declare
    address constant text := (select email from users where id = person);
    -- Several accounts may use one address. Then only this one's organizations forget it.
    shared constant boolean := exists (select from users where email = address and id <> person);
    own_orgs uuid[];
begin
    delete from memberships where user_id = person;
    with gone as (delete from departures where user_id = person returning org_id)
    select array_agg(org_id) into own_orgs from gone;
    delete from invitations where invited_by = person or email = address and (not shared or org_id = any (own_orgs));
    delete from credentials where user_id = person;
    delete from passwords where user_id = person;
    delete from sso_identities where user_id = person;
    delete from sso_flows where linking_user_id = person;
    delete from review_claims where user_id = person;
    delete from users where id = person;

    -- The names of a person's tokens and apps are their own words too.
    update audit_log set details = (details::jsonb - 'email' - 'name')::json
    where details ->> 'email' = address and (not shared or org_id = any (own_orgs))
        or user_id = person and action in ('app_connected', 'app_disconnected');
    insert into audit_log (org_id, action, details)
    select unnest(own_orgs), 'user_deleted', json_build_object('member_id', person);
end $$;
revoke execute on function delete_user from public;

-- Its people go with it, unless another organization knows them.
create function delete_organization(org uuid) returns void language plpgsql as $$
declare
    people uuid[];
begin
    perform from organizations where id = org for update;
    perform drop_dataset(org, id) from unnest(array(select id from datasets where org_id = org)) id;
    delete from evals where org_id = org;
    delete from agents where org_id = org;
    delete from invitations where org_id = org;

    update credentials set org_id = null where org_id = org and kind = 'session';
    with recursive doomed as (
        select id from credentials where org in (org_id, client_org_id)
        union
        select c.id from credentials c join doomed on c.parent_id = doomed.id
    )
    delete from credentials where id in (select id from doomed);
    delete from oauth_clients where org_id = org;

    people := array(
        select user_id from memberships where org_id = org union select user_id from departures where org_id = org
        union select id from users where vouching_org_id = org
    );
    -- The triggers would refuse to remove the last admin, and would record each removal.
    alter table memberships disable trigger user;
    delete from memberships where org_id = org;
    alter table memberships enable trigger user;
    delete from departures where org_id = org;

    -- An address that only this organization vouched for must not become a confirmed one.
    update users u set vouching_org_id = known.org_id
    from (select org_id, user_id from memberships union all select org_id, user_id from departures) known
    where u.vouching_org_id = org and known.user_id = u.id;
    people := array(
        select unnest(people) except select user_id from memberships except select user_id from departures
    );
    -- Other organizations' invitations to these addresses are theirs to keep.
    update users set email = null where id = any (people);
    perform delete_user(person) from unnest(people) person;
    delete from audit_log where org_id = org;
    delete from organizations where id = org;
end $$;
revoke execute on function delete_organization from public;
