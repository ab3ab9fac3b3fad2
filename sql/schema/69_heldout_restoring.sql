-- Undoing a draft's edits, such as those that a blind credential made to its test cases.

-- Gives the draft's cases the values that a version holds, and deactivates those that it lacks. With test_only, it
-- touches only the cases that are test cases on either side. A case points at the version's content again, so
-- nothing hidden is copied or returned.
create function restore_draft(dataset uuid, number int, test_only boolean, out restored int, out deactivated int)
language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    org constant uuid := evals_org();
    its_edition int;
    differing text[];
    added tid[];
begin
    perform require_trust('Restoring the draft');
    its_edition := edit_draft(dataset);
    if not exists (select from versions where org_id = org and dataset_id = dataset and version = number and has_snapshot) then
        perform refuse('FailedPrecondition', 'Only a version with a snapshot can be restored.');
    end if;

    select array_agg(case_key) filter (where s.digest is not null), array_agg(address) filter (where s.digest is null)
    into differing, added
    from snapshot(org, dataset, number) s
    full join (select ctid as address, * from cases where org_id = org and dataset_id = dataset) c using (case_key)
    where s.digest is distinct from case when c.active then c.digest end
        and (not test_only or 'test' in (s.split, c.split));

    update cases set active = false, edition = its_edition, updated_at = moment_after(updated_at) where ctid = any (added);
    get diagnostics deactivated = row_count;
    -- No case ever leaves the draft, so every row conflicts. A conflict is found through the key, unlike a join.
    insert into cases as c (
        org_id, dataset_id, edition, content_id, case_key, folded_key, split, tags, active, has_metadata,
        digest, body_digest, input_digest, normal_input_digest, expected_digest
    )
    select org, dataset, its_edition, content_id, case_key, '', split, tags, true,
        (select metadata <> '{}' from case_contents where org_id = org and id = s.content_id),
        digest, body_digest, input_digest, normal_input_digest, expected_digest
    from unnest(differing) wanted, lateral (select * from snapshot(org, dataset, number) where case_key = wanted offset 0) s
    on conflict (org_id, dataset_id, case_key) do update
    set edition = excluded.edition, updated_at = moment_after(c.updated_at),
        split = excluded.split, tags = excluded.tags, active = true, digest = excluded.digest,
        content_id = excluded.content_id, has_metadata = excluded.has_metadata, body_digest = excluded.body_digest,
        input_digest = excluded.input_digest, normal_input_digest = excluded.normal_input_digest,
        expected_digest = excluded.expected_digest;
    get diagnostics restored = row_count;

    perform accept_test_edits(dataset);
    insert into audit_log (action, details) values ('draft_restored', json_build_object(
        'dataset_id', dataset, 'version', number, 'test_only', test_only, 'restored', restored, 'deactivated', deactivated
    ));
end $$;
revoke execute on function restore_draft from public;
grant execute on function restore_draft to ax_request;
