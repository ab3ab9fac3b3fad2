-- A finished run's results again, as arrays with one place for each case, in the order of split and key.
--
-- A finished run never changes, so its trials are averaged once. Two runs on the same cases then pair by place, with
-- no join. The arrays hold hidden outcomes, so only the functions of the heldout files read them.

-- A split's cases take the places from first_place on. The digest is equal between runs on the same cases.
create type split_cases as (split text, first_place int, cases int, digest bytea);

create table run_cases (
    org_id uuid not null,
    run_id uuid not null,
    splits split_cases[] not null,
    case_keys text[] not null,
    fingerprints bigint[] not null,
    tag_lists text[] not null,  -- Each distinct list of tags, as JSON.
    tag_list_of int[] not null,  -- Which of those lists each case has.
    primary key (org_id, run_id),
    foreign key (org_id, run_id) references runs on delete cascade
);
alter table run_cases enable row level security;
create policy closed on run_cases using (false);

-- Sums over the cases that have a value. The fingerprint is the XOR of those cases' own, and so identifies them.
-- For the test split it is of every case that was run and of how many lack a value, since which ones do is an outcome.
create type value_totals as (
    split text, n int, total float8, spread float8, least float8, most float8, fingerprint bigint
);

create table run_values (
    org_id uuid not null,
    run_id uuid not null,
    metric text collate "C" not null,  -- pass_rate, error_rate, latency_ms, cost_usd, or 'scores.' and a grader's name.
    splits value_totals[] not null,
    means float8[] not null,  -- Over each case's trials. Null where a case has no value.
    variances float8[],  -- This and the next are null if no case has two trials.
    trials int[],
    primary key (org_id, run_id, metric),
    foreign key (org_id, run_id) references runs on delete cascade
);
alter table run_values enable row level security;
create policy closed on run_values using (false);

do $$
begin
    alter table run_cases alter case_keys set compression lz4, alter fingerprints set compression lz4,
        alter tag_lists set compression lz4, alter tag_list_of set compression lz4;
    alter table run_values alter means set compression lz4, alter variances set compression lz4,
        alter trials set compression lz4;
exception when feature_not_supported then
    null;
end $$;

create function case_fingerprint(case_key text, body_digest bytea) returns bigint language sql stable
    return ('x' || encode(sha256(convert_to(case_key, 'UTF8') || body_digest), 'hex'))::bit(64)::bigint;

-- One trial's value. Null where it has none.
create function metric_value(metric text, status text, scores jsonb, latency_ms float8, cost_usd float8)
returns float8 language sql immutable return case metric
    when 'pass_rate' then case when status = 'passed' then 1 when status in ('failed', 'error') then 0 end
    when 'error_rate' then case when status = 'error' then 1 when status <> 'skipped' then 0 end
    when 'latency_ms' then latency_ms
    when 'cost_usd' then cost_usd
    else (scores ->> substr(metric, length('scores.') + 1))::float8
end;

create function pack_cases(org uuid, run uuid) returns setof run_cases language plpgsql stable rows 1 as $$
begin
    return query
    with cases as materialized (
        select row_number() over (order by split, case_key)::int as place,
            dense_rank() over (order by tags)::int as tag_list, *
        from (
            select case_key, min(split) as split, min(case_fingerprint) as fingerprint, min(tags::text collate "C") as tags
            from results where org_id = org and run_id = run group by case_key
        ) c
    )
    select org, run,
        array(
            select (split, min(place), count(*), sha256(string_agg(int8send(fingerprint), '' order by place)))::split_cases
            from cases group by split order by split
        ),
        array(select case_key from cases order by place), array(select fingerprint from cases order by place),
        array(select distinct tags from cases order by tags), array(select tag_list from cases order by place);
end $$;
revoke execute on function pack_cases from public;

-- One metric, or with null all that the run has values of.
create function pack_values(org uuid, run uuid, wanted text, with_test boolean) returns setof run_values
language plpgsql stable rows 1 as $$
begin
    return query
    with counted as materialized (
        select dense_rank() over (order by split, case_key)::int as place, split, case_fingerprint, status,
            scores::jsonb, latency_ms, cost_usd, with_test or split <> 'test' as counts
        from results where org_id = org and run_id = run
    ), metrics (name) as (
        -- Errors alone do not give a pass rate to a run that has only scores.
        select 'pass_rate' from counted where counts
        having bool_or(status in ('passed', 'failed')) or not bool_or(status = 'completed')
        union all select unnest('{error_rate,latency_ms,cost_usd}'::text[])
        union all select 'scores.' || unnest(graders) from runs where org_id = org and id = run
    )
    select org, run, name, packed.* from metrics, lateral (
        with cases as materialized (
            select place, min(split) as split, min(case_fingerprint) as fingerprint,
                avg(value) as mean, var_pop(value) as variance, count(value)::int as trials
            from (
                select *, case when counts then metric_value(name, status, scores, latency_ms, cost_usd) end as value
                from counted offset 0
            ) valued
            group by place order by place
        )
        select
            array(
                select (
                    split, count(mean), sum(mean), var_pop(mean) * count(mean), min(mean), max(mean),
                    case split when 'test' then bit_xor(fingerprint) # (count(*) - count(mean))
                        else bit_xor(fingerprint) filter (where mean is not null) end
                )::value_totals
                from cases group by split having count(mean) > 0
            ),
            array(select mean from cases),
            case when max(trials) > 1 then array(select variance from cases) end,
            case when max(trials) > 1 then array(select trials from cases) end
        from cases having max(trials) > 0
    ) packed
    where coalesce(name = wanted, true);
end $$;
revoke execute on function pack_values from public;

create function store_columns() returns trigger language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    insert into run_cases select * from pack_cases(new.org_id, new.id);
    insert into run_values select * from pack_values(new.org_id, new.id, null, true);
    return null;
end $$;
revoke execute on function store_columns from public;
create trigger store_columns after update of status on runs for each row
    when (old.status = 'running' and new.status <> 'running') execute function store_columns();
