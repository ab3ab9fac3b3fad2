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
            test = test + sign * counted.test, revision = revision + 1
        where org_id = counted.org_id and dataset_id = counted.dataset_id;
    end loop;
    return null;
end $$;
