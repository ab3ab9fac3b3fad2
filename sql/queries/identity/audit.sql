-- name: audit_records
select t.id, t.action, t.user_id,
    (select coalesce(u.email, u.name) from users u where u.id = t.user_id) as user_name,
    t.client_id, t.details, audited_dataset((t.details ->> 'dataset_id')::uuid) as dataset,
    rfc3339(t.created_at) as created_at
from audit_log t where t.org_id = :org_id;

-- name: audit_page
{{audit_records}} and (t.created_at, t.id) < (:after_time::text::timestamptz, :after_id)
order by t.created_at desc, t.id desc limit :limit;

-- name: audit_page_of_action
{{audit_records}} and t.action = :action and (t.created_at, t.id) < (:after_time::text::timestamptz, :after_id)
order by t.created_at desc, t.id desc limit :limit;
