-- name: demo_organization
-- Only one that the demo made: it never joins someone else's organization of the same name.
select o.id from organizations o join memberships m on m.org_id = o.id join users u on u.id = m.user_id
where o.name = :name and u.email = :email;
