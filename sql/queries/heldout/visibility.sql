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
