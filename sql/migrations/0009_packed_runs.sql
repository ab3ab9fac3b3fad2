-- Packs finished runs for comparing, and restates their stored statistics.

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

-- Totals that count hidden results. Each function returns only sums, over the test split as one whole, and only once
-- the run has finished: sums over fewer cases, or asked again after each result, would give single outcomes away.

create function counts_test_results(run uuid) returns boolean language plpgsql stable as $$
begin
    return exists (select from runs where org_id = evals_org() and id = run and status <> 'running') or run_is_revealed(run);
end $$;
revoke execute on function counts_test_results from public;

create function counted_results(run uuid) returns setof results language sql stable as $$
    select * from results
    where org_id = evals_org() and run_id = run and (split <> 'test' or (select counts_test_results(run)))
$$;
revoke execute on function counted_results from public;

-- A run's columns: stored if it has finished, and otherwise worked out now.
create function cases_of(run uuid) returns setof run_cases language sql stable as $$
    select * from run_cases where org_id = evals_org() and run_id = run
    union all
    select packed.* from runs r, pack_cases(r.org_id, r.id) packed
    where r.org_id = evals_org() and r.id = run and r.finished_at is null
$$;
revoke execute on function cases_of from public;

-- Of one metric, or with null of all, whose names all come before "t".
create function values_of(run uuid, wanted text) returns setof run_values language sql stable as $$
    select * from run_values
    where org_id = evals_org() and run_id = run and metric between coalesce(wanted, '') and coalesce(wanted, 't')
    union all
    select packed.* from runs r, pack_values(r.org_id, r.id, wanted, run_is_revealed(r.id)) packed
    where r.org_id = evals_org() and r.id = run and r.finished_at is null
$$;
revoke execute on function values_of from public;

-- For each place, whether its case has the tag.
create function tagged(run uuid, tag text) returns boolean[] language plpgsql stable as $$
declare
    in_list boolean[];
    lists int[];
begin
    select array(select unnest(tag_lists)::jsonb ? tag), tag_list_of into in_list, lists from cases_of(run);
    return array(select in_list[unnest(lists)]);
end $$;
revoke execute on function tagged from public;

-- How many of a run's hidden cases have the tag. Tags are not secret, and no outcome affects this.
create function hidden_with_tag(run uuid, tag text) returns bigint
language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return (
        select count(*) from cases_of(run) c, unnest(c.splits) s,
            unnest((tagged(run, tag))[s.first_place : s.first_place + s.cases - 1]) has_tag
        where s.split = 'test' and has_tag and not (select run_is_revealed(run))
    );
end $$;
revoke execute on function hidden_with_tag from public;
grant execute on function hidden_with_tag to ax_request;

create function run_totals(run uuid) returns table (
    split text, cases bigint, passed bigint, failed bigint, error bigint, skipped bigint, completed bigint,
    latency float8[], cost_usd float8
) language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return query
    select coalesce(r.split, 'all'), count(distinct case_key),
        count(*) filter (where status = 'passed'), count(*) filter (where status = 'failed'),
        count(*) filter (where status = 'error'), count(*) filter (where status = 'skipped'),
        count(*) filter (where status = 'completed'),
        percentile_cont(array[0.5, 0.95]) within group (order by latency_ms), sum(r.cost_usd::numeric)::float8
    from counted_results(run) r group by rollup (r.split);
end $$;
revoke execute on function run_totals from public;
grant execute on function run_totals to ax_request;

-- Of one metric, or with null of each, for each split.
create function metric_totals(run uuid, wanted text) returns table (
    metric text, split text, n int, total float8, spread float8, "least" float8, most float8, fingerprint bigint
) language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return query select v.metric, s.* from values_of(run, wanted) v, unnest(v.splits) s;
end $$;
revoke execute on function metric_totals from public;
grant execute on function metric_totals to ax_request;

-- For each k up to the fewest trials of a case, the sum over cases of the chance that k trials all pass.
create function pass_totals(run uuid) returns table (split text, n bigint, totals float8[])
language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return query
    with tallies as materialized (
        select s.split, round(mean * coalesce(count, 1))::int as passed, coalesce(count, 1) as trials, count(*) as cases
        from cases_of(run) c, values_of(run, 'pass_rate') v, unnest(c.splits) s, unnest(
            v.means[s.first_place : s.first_place + s.cases - 1], v.trials[s.first_place : s.first_place + s.cases - 1]
        ) judged (mean, count)
        where mean is not null group by 1, 2, 3
    )
    select by_k.split, min(cases)::bigint, array_agg(total order by k) from (
        select chances.split, k, sum(cases) as cases,
            sum(case when k <= passed then cases * exp(greatest(log_chance, -600)) else 0 end) as total
        from (
            select t.split, k, passed, cases, sum(ln(greatest(passed - k + 1, 1)::float8 / (trials - k + 1)))
                over (partition by t.split, passed, trials order by k) as log_chance
            from (select *, min(trials) over (partition by tallies.split) as fewest from tallies) t,
                generate_series(1, fewest) k
        ) chances
        group by chances.split, k
    ) by_k
    group by by_k.split;
end $$;
revoke execute on function pass_totals from public;
grant execute on function pass_totals to ax_request;

-- Sums for each list of tags or, given a tag, for the cases that have it. They are finer than a split, so they leave
-- hidden cases out.
create function tag_totals(run uuid, wanted text, wanted_split text, tag text) returns table (
    tags json, n bigint, total float8, spread float8, "least" float8, most float8, fingerprint bigint,
    trial_total float8, median float8
) language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    revealed constant boolean := run_is_revealed(run);
    has_tag constant boolean[] := case when tag is not null then tagged(run, tag) end;
    parts split_cases[];
    own_fingerprints bigint[];
    lists text[];
    list_of int[];
    x float8[];
    counts int[];
begin
    select splits, fingerprints, tag_lists, tag_list_of into parts, own_fingerprints, lists, list_of from cases_of(run);
    select means, trials into x, counts from values_of(run, wanted);
    return query
    select lists[list]::json, count(*), sum(x[place]), var_pop(x[place]) * count(*), min(x[place]), max(x[place]),
        bit_xor(own_fingerprints[place]), sum(x[place] * coalesce(counts[place], 1)),
        percentile_cont(0.5) within group (order by x[place]) filter (where wanted = 'latency_ms')
    from (
        select place, case when tag is null then list_of[place] end as list
        from unnest(parts) s, generate_series(s.first_place, s.first_place + s.cases - 1) place
        where coalesce(s.split = wanted_split, true) and (revealed or s.split <> 'test')
            and (tag is null or has_tag[place]) and x[place] is not null
    ) chosen
    group by list;
end $$;
revoke execute on function tag_totals from public;
grant execute on function tag_totals to ax_request;

-- Pairing the cases of two runs.
--
-- Hidden results are paired only with each other, and only if both runs have finished on the very same test cases.
-- Otherwise a sum over those in common, less a run's own total, would be the outcome of the rest.

-- Whether two runs were given the very same cases. An erased case is no longer given.
create function had_the_same_cases(a runs, b runs) returns boolean language plpgsql stable as $$
begin
    return (a.dataset_id, a.version) = (b.dataset_id, b.version) and (a.content_hash is null
        or not exists (select from erased_contents where org_id = a.org_id and dataset_id = a.dataset_id));
end $$;
revoke execute on function had_the_same_cases from public;

create function placed_cases(run uuid, sealed boolean)
returns table (split text, hidden boolean, place int, case_key text, fingerprint bigint) language sql stable as $$
    select s.split, sealed and s.split = 'test', generate_series(s.first_place, s.first_place + s.cases - 1),
        unnest(c.case_keys[s.first_place : s.first_place + s.cases - 1]),
        unnest(c.fingerprints[s.first_place : s.first_place + s.cases - 1])
    from cases_of(run) c, unnest(c.splits) s
$$;
revoke execute on function placed_cases from public;

-- Cases that are paired, or left out, alike. The label is their split and, if they cannot be paired on any metric, the
-- reason, as in 'train changed'. A whole split has no lists of places, only its first place in each run. In the lists,
-- 0 stands for a case that the run lacks.
create type matched as (label text, cases int, base_first int, own_first int, base_places int[], own_places int[]);

-- Every case of either run. `sealed` says that the test split is hidden, and then a tag leaves it out.
create function match_cases(
    base_run uuid, run uuid, wanted_split text, tag text, out parts matched[], out sealed boolean
) language plpgsql stable as $$
declare
    base runs;
    candidate runs;
    base_splits constant split_cases[] := (select splits from cases_of(base_run));
    own_splits constant split_cases[] := (select splits from cases_of(run));
    has_tag constant boolean[] := case when tag is not null then tagged(run, tag) end;
    base_has_tag boolean[];
    same_version boolean;
    unpaired boolean;
    same_cases boolean;
begin
    select * into base from runs where org_id = evals_org() and id = base_run;
    select * into candidate from runs where org_id = evals_org() and id = run;
    sealed := base.test_cases > 0 and not run_is_revealed(base_run)
        or candidate.test_cases > 0 and not run_is_revealed(run);
    select sealed and coalesce(bool_or(split = 'test' and (differs or 'running' in (base.status, candidate.status))), false),
        not coalesce(bool_or(differs), false)
    into unpaired, same_cases
    from (
        select split, b.digest is distinct from c.digest as differs
        from unnest(base_splits) b full join unnest(own_splits) c using (split)
        where coalesce(split = wanted_split, true)
    ) compared;

    if same_cases and not unpaired then
        parts := array(
            select (split, coalesce(kept.cases, c.cases), b.first_place, c.first_place, base_places, own_places)::matched
            from unnest(base_splits) b join unnest(own_splits) c using (split) left join lateral (
                select count(*)::int as cases, array_agg(b.first_place + n) as base_places,
                    array_agg(c.first_place + n) as own_places
                from generate_series(0, case when tag is not null then c.cases - 1 end) n where has_tag[c.first_place + n]
                having count(*) > 0
            ) kept on true
            where coalesce(split = wanted_split, true)
                and (tag is null or kept.cases > 0 and not (sealed and split = 'test'))
        );
        return;
    end if;

    base_has_tag := case when tag is not null then tagged(base_run, tag) end;
    same_version := had_the_same_cases(base, candidate);
    parts := array(select (
        concat_ws(' ', split, reason), count(*), null, null,
        array_agg(base_place) filter (where reason is null), array_agg(place) filter (where reason is null)
    )::matched from (
        select coalesce(c.split, b.split) as split, coalesce(b.place, 0) as base_place, coalesce(c.place, 0) as place,
            case
                when b.fingerprint <> c.fingerprint then 'changed'
                when b.fingerprint = c.fingerprint then case when hidden and unpaired then 'held_out' end
                -- Only one run has it. Its own value says whether it is missing, if the other version holds it too.
                when not same_version and not exists (
                    select from split_in_version(
                        case when c.place is null then candidate else base end, case_key,
                        coalesce(b.fingerprint, c.fingerprint)
                    ) held
                    where held is not null and (sealed and held = 'test') = hidden
                ) then 'other'
                -- Whether a hidden case has a value is an outcome, so it counts as missing either way.
                when hidden then case when c.place is null then 'missing' else 'base_missing' end
            end as reason
        -- A full join is always a merge or a hash, so no estimate can make it quadratic.
        from placed_cases(base_run, sealed) b full join placed_cases(run, sealed) c using (case_key, hidden)
        where coalesce(coalesce(c.split, b.split) = wanted_split, true)
            and (tag is null or not hidden and coalesce(has_tag[c.place], base_has_tag[b.place]))
        offset 0
    ) each_case group by split, reason);
end $$;
revoke execute on function match_cases from public;

-- PL/pgSQL indexes an array once, whereas SQL would walk it again for each element.
create function picked(items anyarray, places int[]) returns anyarray language plpgsql immutable strict as $$
begin
    return array(select items[unnest(places)]);
end $$;

create function at_places(items anyarray, first_place int, cases int, places int[]) returns anyarray
language sql immutable as $$
    select case when places is null then items[first_place : first_place + cases - 1] else picked(items, places) end
$$;

-- One metric of some matched cases, with the same case at the same place in each array. `b`, `vb` and `nb` are the
-- base's means, variances and trials, and `c`, `vc` and `nc` the candidate's. If the cases are a whole split and each
-- has a value in both runs, the stored totals come too.
create type paired as (
    label text, cases int, b float8[], vb float8[], nb int[], c float8[], vc float8[], nc int[],
    base_totals value_totals, own_totals value_totals
);

create function paired_values(base_run uuid, run uuid, wanted text, parts matched[])
returns table (part matched, pairs paired) language sql stable as $$
    select p, (
        (p).label, (p).cases,
        at_places(b, (p).base_first, (p).cases, (p).base_places), at_places(vb, (p).base_first, (p).cases, (p).base_places),
        at_places(nb, (p).base_first, (p).cases, (p).base_places), at_places(c, (p).own_first, (p).cases, (p).own_places),
        at_places(vc, (p).own_first, (p).cases, (p).own_places), at_places(nc, (p).own_first, (p).cases, (p).own_places),
        (select s from unnest(base_splits) s where (s.split, s.n) = ((p).label, (p).cases) and (p).own_places is null),
        (select s from unnest(own_splits) s where (s.split, s.n) = ((p).label, (p).cases) and (p).own_places is null)
    )::paired
    from (
        -- A slice of the whole array unpacks it once for all the parts.
        select unnest(parts) as p, * from (
            select base.means[:] as b, base.variances[:] as vb, base.trials[:] as nb, base.splits as base_splits,
                own.means[:] as c, own.variances[:] as vc, own.trials[:] as nc, own.splits as own_splits
            from (select) one_row
                left join values_of(base_run, wanted) base on true left join values_of(run, wanted) own on true
            -- Null would mean every metric, and sums of one metric against another give single outcomes away.
            where wanted is not null
            offset 0
        ) unpacked
    ) each_part
    offset 0
$$;
revoke execute on function paired_values from public;

-- The same scores summed in another order may differ in their last bits, which is no change. Nor is a difference so
-- small that its square would underflow.
create function has_changed(base float8, base_variance float8, candidate float8) returns boolean language sql immutable
    return base <> candidate and abs(candidate - base) * 1e12 > greatest(abs(base), sqrt(base_variance), 1e-128);

-- The variance of the difference `d` if a case's trials were dealt to the runs at random, less its square.
create function uneven_variance(d float8, vb float8, nb float8, vc float8, nc float8) returns float8 language sql immutable
    return ((nb * vb + nc * vc) * (nb + nc) + d * d * nb * nc) / (nb * nc * (nb + nc - 1)) - d * d;

-- `cases` were matched, of which the base gave a value to `base_scored`, the candidate to `scored`, and both to `n`.
-- From `n` on, these are the fields of `Differences` in the statistics, in its order. They are explained there.
create type differences as (
    label text, cases int, base_scored int, scored int, n int, base_total float8, total float8, outside boolean,
    rose int, fell int, net float8, size float8, squares float8, smallest float8, largest float8,
    uneven float8, uneven_above float8
);

-- What both runs scored is taken from their stored totals if both are given, and is otherwise counted.
create function differences_of(p paired) returns setof differences language sql immutable as $$
    select p.label, p.cases, scored.*, changed.* from (
        select p.cases, p.cases, p.cases, (p.base_totals).total, (p.own_totals).total,
            least((p.base_totals).least, (p.own_totals).least) < 0 or greatest((p.base_totals).most, (p.own_totals).most) > 1
        where (p.base_totals).n = (p.own_totals).n
        union all
        select count(b)::int, count(c)::int, count(b + c)::int,
            coalesce(sum(b) filter (where c is not null), 0), coalesce(sum(c) filter (where b is not null), 0),
            count(b + c) filter (where least(b, c) < 0 or greatest(b, c) > 1) > 0
        from (select unnest(p.b) as b, unnest(p.c) as c) each_case
        where ((p.base_totals).n = (p.own_totals).n) is not true
        having ((p.base_totals).n = (p.own_totals).n) is not true  -- Counting no rows would still give a row.
    ) scored, (
        select (count(*) filter (where d > 0))::int, (count(*) - count(*) filter (where d > 0))::int,
            coalesce(sum(d), 0), coalesce(sum(abs(d)), 0), coalesce(sum(d * d), 0),
            coalesce(min(abs(d)), 'infinity'), coalesce(max(abs(d)), 0),
            coalesce(sum(e), 0), coalesce(sum(e) filter (where e > 0), 0)
        from (
            select c - b as d, case when coalesce(nb, 1) <> coalesce(nc, 1) then
                uneven_variance(c - b, coalesce(vb, 0), coalesce(nb, 1), coalesce(vc, 0), coalesce(nc, 1))
            end as e
            from (
                select unnest(p.b) as b, unnest(p.vb) as vb, unnest(p.nb) as nb,
                    unnest(p.c) as c, unnest(p.vc) as vc, unnest(p.nc) as nc
                where p.b <> p.c
            ) each_case
            where has_changed(b, vb, c) offset 0
        ) changes
    ) changed
$$;

-- Sums for each metric and label. With `by_tags`, the first metric's are also given for each list of tags, as labels
-- with no metric, leaving hidden cases out. Memoizing would hash and copy every array, and never find one twice.
create function pair_totals(base_run uuid, run uuid, metrics text[], wanted_split text, tag text, by_tags boolean)
returns table (metric text, totals differences)
language plpgsql stable security definer set search_path = ax, pg_temp set enable_memoize = off as $$
declare
    matches constant record := match_cases(base_run, run, wanted_split, tag);
    lists text[];
    list_of int[];
begin
    return query
    select name, d from unnest(metrics) name, paired_values(base_run, run, name, matches.parts), differences_of(pairs) d;
    if by_tags then
        select tag_lists, tag_list_of into lists, list_of from cases_of(run) where tag_lists <> '{[]}';
    end if;
    if lists is not null then
        return query
        select null, d from (
            select (
                lists[list], count(*), array_agg(b), array_agg(vb) filter (where vb is not null),
                array_agg(nb) filter (where nb is not null), array_agg(c), array_agg(vc) filter (where vc is not null),
                array_agg(nc) filter (where nc is not null), null, null
            )::paired as pairs
            from (
                select unnest(at_places(list_of, (part).own_first, (part).cases, (part).own_places)) as list,
                    unnest((pairs).b) as b, unnest((pairs).vb) as vb, unnest((pairs).nb) as nb,
                    unnest((pairs).c) as c, unnest((pairs).vc) as vc, unnest((pairs).nc) as nc
                from paired_values(base_run, run, metrics[1], matches.parts)
                where not (matches.sealed and (part).label = 'test')
            ) each_case
            where b is not null and c is not null group by list offset 0
        ) by_list, differences_of(pairs) d;
    end if;
end $$;
revoke execute on function pair_totals from public;
grant execute on function pair_totals to ax_request;

-- The visible cases whose value differs between the runs.
create function changed_cases(base_run uuid, run uuid, wanted text, wanted_split text, tag text)
returns table (case_key text, split text, base float8, candidate float8, tags text)
language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    matches constant record := match_cases(base_run, run, wanted_split, tag);
    keys text[];
    lists text[];
    list_of int[];
begin
    select case_keys, tag_lists, tag_list_of into keys, lists, list_of from cases_of(run);
    return query
    select keys[place], label, b, c, lists[list_of[place]] from (
        select label, unnest(b) as b, unnest(vb) as vb, unnest(c) as c, unnest(places) as place from (
            select (pairs).*, coalesce(
                (part).own_places, array(select generate_series((part).own_first, (part).own_first + (part).cases - 1))
            ) as places
            from paired_values(base_run, run, wanted, matches.parts)
            where not (matches.sealed and (part).label = 'test') offset 0
        ) each_part
    ) each_case
    where has_changed(b, vb, c);
end $$;
revoke execute on function changed_cases from public;
grant execute on function changed_cases to ax_request;

-- Which run another is compared with. "Previous" and "latest" mean this everywhere.

-- Whether the base ran every case that the candidate ran and the base's version holds. A skipped case was not run.
-- Which test cases were skipped is an outcome, so there only their number counts.
create function covers(base runs, candidate runs, wanted_split text, candidate_ran value_totals[]) returns boolean
language plpgsql stable cost 1000 as $$
declare
    same_version constant boolean := had_the_same_cases(base, candidate);
    counts constant json := (
        select case_counts from versions
        where org_id = base.org_id and dataset_id = base.dataset_id and version = base.version
    );
    base_ran constant value_totals[] := (select splits from values_of(base.id, 'error_rate'));
    part record;
begin
    if not same_version and (base.content_hash is null or candidate.content_hash is null) then
        return false;
    end if;
    for part in
        select split, coalesce(b.n, 0) as base_n, coalesce(c.n, 0) as n, b.fingerprint = c.fingerprint as same_cases
        from unnest('{train,validation,test}'::text[]) split
        left join unnest(base_ran) b using (split) left join unnest(candidate_ran) c using (split)
        where coalesce(split = wanted_split, true)
    loop
        continue when part.same_cases or part.base_n = (counts ->> part.split)::int;
        if part.split = 'test' and part.n > 0 and base.test_cases - part.base_n > candidate.test_cases - part.n then
            return false;
        end if;
        perform from results r
        where org_id = candidate.org_id and run_id = candidate.id and split = part.split
            and (status <> 'skipped' or split = 'test') and case
                when exists (
                    select from results where org_id = base.org_id and run_id = base.id and case_key = r.case_key
                        and case when split = 'test' then true else status <> 'skipped' end
                    offset 0
                ) then false
                else same_version or split_in_version(base, case_key, case_fingerprint) is not null
            end
        order by split, status, case_key, trial limit 1;
        if found then
            return false;
        end if;
    end loop;
    return true;
end $$;
revoke execute on function covers from public;

-- The completed run on the same dataset that finished last and covers this one, or null. A run of a much smaller
-- version covers it on the few cases that they share, and so is taken only if there is no other. A trusted run gets a
-- trusted base, so that a blind credential cannot lower the bar.
create function find_base(run uuid, wanted_split text, digests bytea[], earlier boolean) returns uuid
language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    candidate runs;
    candidate_ran constant value_totals[] := (select splits from values_of(run, 'error_rate'));
    fewest float8;
    base uuid;
begin
    select * into candidate from runs where org_id = evals_org() and id = run;
    foreach fewest in array array[
        (select coalesce(sum(n), 0) / 2.0 from unnest(candidate_ran) where coalesce(split = wanted_split, true)), 0
    ] loop
        select id into base from runs r
        where org_id = candidate.org_id and eval_id = candidate.eval_id and status = 'completed'
            and (finished_at, id) < (coalesce(case when earlier then candidate.finished_at end, 'infinity'), run)
            and case
                when id = run or dataset_id <> candidate.dataset_id or candidate.trusted and not trusted
                    or not metadata_digests @> digests then false
                when fewest > (
                    select coalesce(sum(n), 0) from values_of(r.id, 'error_rate') v, unnest(v.splits)
                    where coalesce(split = wanted_split, true)
                ) then false
                else covers(r, candidate, wanted_split, candidate_ran)
            end
        order by finished_at desc, id desc limit 1;
        exit when found;
    end loop;
    return base;
end $$;
revoke execute on function find_base from public;
grant execute on function find_base to ax_request;

-- Runs that have finished already get their columns.
set local jit = off;
insert into run_cases select packed.* from runs r, pack_cases(r.org_id, r.id) packed where r.status <> 'running';
insert into run_values select packed.* from runs r, pack_values(r.org_id, r.id, null, true) packed
where r.status <> 'running';

-- A time in the future would keep its run the latest for ever. The last moment known to have come replaces it.
update runs r set started_at = v.created_at from versions v
where r.started_at > now() and (v.org_id, v.dataset_id, v.version) = (r.org_id, r.dataset_id, r.version);
with moved as (update runs set finished_at = started_at where finished_at > now() returning org_id, id, finished_at)
update trend_points p set finished_at = moved.finished_at from moved where (p.org_id, p.run_id) = (moved.org_id, moved.id);

-- Stored summaries and trend points follow the new interval and rounding, from their own n, mean and stderr.
create function six_digits(value float8) returns float8 language sql immutable
    return to_char(value, '9.99999EEEE')::float8;

create function wilson_margin(n int, variance numeric, room numeric) returns numeric language sql immutable return (
    select least(room, (half_slope + sqrt(half_slope ^ 2 + (1 + weight) * weight * variance)) / (1 + weight))
    from (select 1.959963984540054 ^ 2 / n as weight) w,
        lateral (select weight * (room - variance / nullif(room, 0)) / 2 as half_slope) s
);

create function restated(stored json, least_value float8, most_value float8) returns json language plpgsql immutable as $$
declare
    n constant int := stored ->> 'n';
    mean constant numeric := least(greatest((stored ->> 'mean')::float8, least_value), most_value)::text;
    same constant boolean := (most_value - least_value) * 1e12 <= abs(mean);
    stderr constant numeric := case when n > 1 then case when same then 0 else (stored ->> 'stderr')::numeric end end;
    variance constant numeric := coalesce(stderr * stderr * (n - 1), 0);
    low float8 := case when not same then (stored ->> 'ci_low')::float8 end;
    high float8 := case when not same then (stored ->> 'ci_high')::float8 end;
begin
    if least_value is null then
        return '{"n":0,"mean":null,"stderr":null,"ci_low":null,"ci_high":null}';
    elsif least_value >= 0 and most_value <= 1 then
        low := round(mean - wilson_margin(n, variance, mean), 300);
        high := mean + wilson_margin(n, variance, 1 - mean);
    end if;
    return case when six_digits(low) = six_digits(high) then stored else (
        select to_json(figures) from (
            select n, six_digits(mean) as mean, six_digits(stderr) as stderr, six_digits(low) as ci_low,
                six_digits(high) as ci_high
        ) figures
    ) end;
end $$;

-- For one split of a run, or for 'all'.
create function stored_totals(run runs, wanted text, wanted_split text, out low float8, out high float8, out cases bigint)
language sql stable as $$
    select min(s.least), max(s.most), bit_xor(s.fingerprint) from run_values v, unnest(v.splits) s
    where (v.org_id, v.run_id, v.metric) = (run.org_id, run.id, wanted) and wanted_split in ('all', s.split)
$$;

update runs r set summary = (
    select json_object_agg(split, (
        select to_json(restated_entry) from (
            select entry -> 'cases' as cases, entry -> 'missing' as missing, entry -> 'results' as results,
                restated(entry -> 'pass_rate', passes.low, passes.high) as pass_rate,
                (
                    select coalesce(json_object_agg(k, six_digits(chance::float8) order by k::int), '{}')
                    from json_each_text(entry -> 'pass_hat_k') chances (k, chance) where passes.low is not null
                ) as pass_hat_k,
                (
                    select coalesce(json_object_agg(grader, restated(figures, t.low, t.high) order by place), '{}')
                    from json_each(entry -> 'graders') with ordinality graders (grader, figures, place),
                        stored_totals(r, 'scores.' || grader, split) t
                ) as graders,
                (
                    select json_object_agg(share, six_digits(latency::float8) order by share)
                    from json_each_text(entry -> 'latency_ms') latencies (share, latency)
                ) as latency_ms,
                six_digits((entry ->> 'cost_usd')::float8) as cost_usd
            from stored_totals(r, 'pass_rate', split) passes
        ) restated_entry
    ) order by position)
    from json_each(r.summary) with ordinality entries (split, entry, position)
)
where summary is not null;

delete from trend_points p using runs r
where (r.org_id, r.id) = (p.org_id, p.run_id) and p.is_pass_rate and r.summary -> p.split -> 'pass_rate' ->> 'n' = '0';
update trend_points p set (mean, ci_low, ci_high, cases_hash) = (
    select figures.mean, figures.ci_low, figures.ci_high, shown_hash(sha256(convert_to(t.cases::text, 'UTF8')))
    from runs r,
        stored_totals(r, case when p.is_pass_rate then 'pass_rate' else 'scores.' || p.grader end, p.split) t,
        json_to_record(r.summary #> case
            when p.is_pass_rate then array[p.split, 'pass_rate'] else array[p.split, 'graders', p.grader]
        end) figures (mean float8, ci_low float8, ci_high float8)
    where (r.org_id, r.id) = (p.org_id, p.run_id)
);

drop function six_digits, wilson_margin, restated, stored_totals;
