-- name: case_stored
select c.case_key, c.split, c.tags, c.active, c.has_metadata, c.body_digest, rfc3339(c.updated_at) as updated_at,
    content.input, content.expected, content.metadata, content.id is null as hidden,
    exists ({{erasures}} and content_id = c.content_id offset 0) as erased
from ({{case_of_id}}) c
left join lateral ({{draft_contents}} where id = c.content_id offset 0) content on true;
