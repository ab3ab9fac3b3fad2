-- name: session_start
-- It opens in the organization asked for, else where the user's last session was, else in the first they joined.
with credential as (
    insert into credentials (kind, user_id, org_id, scopes, expires_at)
    values ('session', :user_id, (
        select m.org_id from memberships m where m.user_id = :user_id
        order by m.org_id = coalesce(:org_id, (
            select c.org_id from credentials c where c.user_id = :user_id and c.kind = 'session'
            order by c.created_at desc limit 1
        )) desc, m.created_at
        limit 1
    ), :scopes, now() + :lifetime::interval)
    returning id
)
insert into tokens (digest, credential_id, kind, scopes) select :digest, id, 'cookie', :scopes from credential;

-- name: session_add_locked
-- What the cookie proves without its tab key: the same session, with fewer scopes.
insert into tokens (digest, credential_id, kind, scopes)
select :digest, credential_id, kind, :scopes from tokens where digest = :whole;

-- name: sessions_end_all
update credentials set revoked_at = now() where user_id = :user_id and kind = 'session' and revoked_at is null;

-- name: session_end
update credentials set revoked_at = now()
where id = (select credential_id from tokens where digest = :digest and kind = 'cookie');
