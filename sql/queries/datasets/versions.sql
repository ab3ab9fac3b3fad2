-- name: version_records
select v.id, v.dataset_id, v.version, v.content_hash, v.split_hashes, v.case_counts, v.has_snapshot, v.notes,
    v.published_by, rfc3339(v.created_at) as created_at, v.test_exposure,
    exists ({{own_reveals}} and dataset_id = v.dataset_id and version = v.version offset 0) as revealed,
    (select count(*) from reveals r where r.dataset_id = v.dataset_id and r.version = v.version) as reveal_count,
    (select run_count from test_wear w where w.dataset_id = v.dataset_id and w.version = v.version) as test_run_count,
    exists (
        select from erased_contents e where e.dataset_id = v.dataset_id and v.has_snapshot and exists (
            select from snapshot_rows s
            where s.dataset_id = v.dataset_id and s.case_key = e.case_key and s.content_id = e.content_id
                and s.era = v.era and s.from_version <= v.version and s.to_version > v.version
            offset 0
        )
        offset 0
    ) as has_erased_cases
from versions v;

-- name: version_page
{{version_records}} where v.dataset_id = :dataset_id and v.version < :before order by v.version desc limit :limit;

-- name: version_find
{{version_records}} where v.dataset_id = :dataset_id and v.version between :low and :high
order by v.version desc limit 1;

-- name: version_get
{{version_records}} where v.id = :id and v.dataset_id::text = :dataset_id::text;

-- name: version_register
insert into versions (dataset_id, version, has_snapshot, test_hash, notes)
values (:dataset_id, unused_version(:dataset_id, :version), false, gen_random_uuid(), :notes);
