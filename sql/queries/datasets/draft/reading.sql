-- name: matching_cases
-- strpos is quickest, but on repetitive text it takes the product of the two lengths, and cannot be interrupted.
-- So it gets only the query's start, and a longer query is then matched whole, as a literal regular expression.
select * from cases c
where dataset_id = :dataset_id and (c.active or :include_inactive)
    and (:tag::text is null or c.tags::jsonb ? :tag)
    and (:query::text is null or strpos(c.folded_key, :query) > 0
        or (select strpos(folded_text, left(:query, 16)) > 0 and (length(:query) <= 16 or folded_text ~ ('***=' || :query))
            from ({{draft_contents}}) content where id = c.content_id));

-- name: next_cases
{{matching_cases}} and case_key > :after order by case_key limit :limit;

-- name: wanted_content
-- Only the fields that will be shown are read, and counted towards a page's bytes.
select id as content_id, case when :want_input then input end as input,
    case when :want_expected then expected end as expected, case when :want_metadata then metadata end as metadata,
    octet_length(input) * :want_input::int + octet_length(expected) * :want_expected::int
        + octet_length(metadata) * :want_metadata::int as bytes
from ({{draft_contents}}) content;

-- name: case_page
-- Takes its keys in index order, then looks up each row's content. Hidden content is simply not there.
-- It reads no content past the byte budget but for one row, which shows that the page is full.
select c.id, c.case_key, c.split, c.tags, c.active, c.input::raw_json, c.expected::raw_json, c.metadata::raw_json,
    c.bytes is null as redacted_held_out, rfc3339(c.created_at) as created_at, rfc3339(c.updated_at) as updated_at,
    case when (select exists ({{erasures}}))
        then (select true from ({{erasures}}) e where e.content_id = c.stored_id offset 0) end as erased
from (
    select c.content_id as stored_id, c.id, c.case_key, c.split, c.tags, c.active, c.created_at, c.updated_at, content.*,
        coalesce(sum(bytes) over (rows between unbounded preceding and 2 preceding), 0) as bytes_before
    from ({{next_cases}}) c
    left join lateral ({{wanted_content}} where id = c.content_id offset 0) content on true
) c
where bytes_before <= :max_bytes;

-- name: next_cases_of_split
-- A range rather than an equality, so that only the index led by split can give this order.
{{matching_cases}} and (split, case_key) > (:split, :after) and split <= :split order by split, case_key limit :limit;

-- name: matching_case_of_key
select * from ({{matching_cases}} and case_key = :case_key offset 0) c where coalesce(split = :split, true);

-- name: case_of_key
select * from cases where dataset_id = :dataset_id and case_key = :case_key;

-- name: case_of_id
select * from (select * from cases where id = :id offset 0) c where dataset_id::text = :dataset_id::uuid::text;

-- name: case_page_of_split
{{case_page next_cases=next_cases_of_split}};

-- name: case_page_of_key
{{case_page next_cases=matching_case_of_key}};

-- name: case_by_id
{{case_page next_cases=case_of_id}};
