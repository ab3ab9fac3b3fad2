-- name: reveal_records
select t.id, t.dataset_id, t.version, t.user_id,
    (select coalesce(u.email, u.name) from users u where u.id = t.user_id) as user_name,
    t.client_id, t.reason, rfc3339(t.created_at) as created_at
from reveals t where t.dataset_id = :dataset_id;

-- name: reveal_record
insert into reveals (dataset_id, version, has_snapshot, reason)
select dataset_id, version, has_snapshot, :reason from versions where dataset_id = :dataset_id and version = :version
on conflict do nothing;

-- name: reveal_own
{{reveal_records}} and t.version = :version and t.user_id = :user_id;

-- name: reveal_page
{{reveal_records}} and t.created_at <= :after_time::text::timestamptz
    and (t.created_at, t.id) < (:after_time::text::timestamptz, :after_id)
order by t.created_at desc, t.id desc limit :limit;
