-- name: attempt_spend
insert into attempts as a (digest, used, expires_at) values (:digest, 1, now() + :period::interval)
on conflict (digest) do update set
    used = case when a.expires_at > now() then a.used + 1 else 1 end,
    expires_at = case when a.expires_at > now() then a.expires_at else excluded.expires_at end
returning used, ceil(extract(epoch from expires_at - now()))::integer as seconds_left;

-- name: attempt_refund
update attempts set used = greatest(used - 1, 0) where digest = :digest;
