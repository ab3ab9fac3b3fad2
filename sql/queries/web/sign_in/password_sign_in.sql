-- name: passwords_of_email
select u.id as user_id, p.hash from users u join passwords p on p.user_id = u.id
where u.email = :email order by u.vouching_org_id is not null, u.created_at;

-- name: password_hold
-- A racing change or reset either wins, or waits and then revokes the session that is starting.
select true from passwords where user_id = :user_id and hash = :hash for no key update;

-- name: account_create
-- An account that this organization vouched for earlier, and that now belongs nowhere, gives way.
with retired as (
    delete from passwords p using users u
    where p.user_id = u.id and u.email = :email and u.vouching_org_id = :vouching_org_id
        and not exists (select from memberships m where m.user_id = u.id)
)
insert into users (email, name, vouching_org_id) values (:email, :name, :vouching_org_id) returning id;

-- name: acting_as
-- Names the user in the audit records that follow.
select set_config('ax.user_id', :user_id, true);
