-- Numbers the states of each draft, so that publishing can refuse one that has changed since it was reviewed.

alter table drafts add column revision bigint not null default 0;

create or replace function count_cases() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
declare
    sign constant int := tg_argv[0]::int;
    counted record;
begin
    for counted in
        select org_id, dataset_id, count(*) filter (where split = 'train') as train,
            count(*) filter (where split = 'validation') as validation, count(*) filter (where split = 'test') as test
        from changed where active group by org_id, dataset_id
    loop
        update drafts
        set train = train + sign * counted.train, validation = validation + sign * counted.validation,
            test = test + sign * counted.test, revision = revision + 1,
            blind_test_edit = blind_test_edit or counted.test > 0 and not is_trusted()
        where org_id = counted.org_id and dataset_id = counted.dataset_id;
    end loop;
    return null;
end $$;

alter table drafts add blind_test_edit boolean not null default false;

-- Whoever has read the draft's changes answers for them, so a blind credential's edits can then be published.
create function accept_test_edits(dataset uuid) returns void language sql security definer set search_path = ax, pg_temp as $$
    update drafts set blind_test_edit = false
    where org_id = evals_org() and dataset_id = dataset and blind_test_edit and is_trusted()
$$;
revoke execute on function accept_test_edits from public;
grant execute on function accept_test_edits to ax_request;
