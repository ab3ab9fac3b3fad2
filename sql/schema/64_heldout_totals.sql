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
