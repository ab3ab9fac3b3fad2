-- name: own_reveals
-- The versions whose test cases the caller sees. There are none for a viewer or a blind credential.
select dataset_id, version from reveals where user_id = (select revealer());

-- name: version_contents
-- The content that the caller may read as part of one version. Versions share unchanged content, so the policy alone
-- would also admit a test case that was revealed in another.
select * from case_contents
where not held_out or (select exists ({{own_reveals}} and dataset_id = :dataset_id and version = :version offset 0));

-- name: draft_contents
-- The content that the caller may read as part of the draft, which the policy alone decides.
select * from case_contents;

-- name: hidden_in_run
select case when run_is_revealed(id) then 0 else test_cases end from runs where id = :run_id;

-- name: hidden_with_tag
select hidden_with_tag(:run_id, :tag);

-- name: hidden_in_version
select case when exists ({{own_reveals}} and dataset_id = v.dataset_id and version = v.version offset 0) then 0
    else (case_counts ->> 'test')::int end
from versions v where dataset_id = :dataset_id and version = :version;

-- name: hidden_in_draft
select count(*) from cases c
where dataset_id = :dataset_id and split = 'test' and active
    and not exists ({{draft_contents}} where id = c.content_id offset 0);
