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

-- A fingerprint is the XOR of its cases' own, and so identifies them. For the test split there is only this one, of
-- every case that was run: one of the cases that passed, or that have a score, would tell which they are.
create function run_totals(run uuid) returns table (
    split text, passed bigint, failed bigint, error bigint, skipped bigint, completed bigint,
    latency float8[], cost_usd float8, test_fingerprint bigint
) language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return query
    select coalesce(r.split, 'all'),
        count(*) filter (where status = 'passed'), count(*) filter (where status = 'failed'),
        count(*) filter (where status = 'error'), count(*) filter (where status = 'skipped'),
        count(*) filter (where status = 'completed'),
        percentile_cont(array[0.5, 0.95]) within group (order by latency_ms), sum(r.cost_usd::numeric)::float8,
        coalesce(bit_xor(distinct case_fingerprint) filter (where r.split = 'test'), 0)
    from counted_results(run) r group by rollup (r.split);
end $$;
revoke execute on function run_totals from public;
grant execute on function run_totals to ax_request;

-- How many cases passed how many of their judged trials.
create function run_tallies(run uuid)
returns table (split text, passed bigint, trials bigint, cases bigint, open_fingerprint bigint)
language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return query
    select c.split, c.passed, c.trials, count(*), coalesce(bit_xor(fingerprint) filter (where c.split <> 'test'), 0)
    from (
        select min(r.split) as split, min(case_fingerprint) as fingerprint,
            count(*) filter (where status = 'passed') as passed,
            count(*) filter (where status in ('passed', 'failed', 'error')) as trials
        from counted_results(run) r group by case_key
    ) c
    group by c.split, c.passed, c.trials;
end $$;
revoke execute on function run_tallies from public;
grant execute on function run_tallies to ax_request;

create function run_grader_totals(run uuid) returns table (
    split text, grader text, n bigint, mean float8, deviation float8, "binary" boolean, rate boolean,
    open_fingerprint bigint, test_cases bigint
) language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return query
    select coalesce(c.split, 'all'), c.grader, count(*), avg(c.mean), stddev_samp(c.mean), bool_and(c.mean in (0, 1)),
        bool_and(c.rate), coalesce(bit_xor(fingerprint) filter (where c.split <> 'test'), 0),
        count(*) filter (where c.split = 'test')
    from (
        select scored.split, scored.grader, min(case_fingerprint) as fingerprint, avg(score) as mean,
            bool_and(score in (0, 1)) as rate
        from (
            select r.split, r.case_key, r.case_fingerprint, s.key collate "C" as grader, s.value::float8 as score
            from counted_results(run) r, json_each_text(r.scores) s offset 0
        ) scored
        group by case_key, scored.grader, scored.split
    ) c
    group by c.grader, rollup (c.split) order by c.grader;
end $$;
revoke execute on function run_grader_totals from public;
grant execute on function run_grader_totals to ax_request;

-- A grader's score on a result or, with no grader, whether it passed. Null where it has none.
create function metric_value(status text, scores json, grader text) returns float8 language sql immutable
    return case
        when grader is not null then (scores ->> grader)::float8
        when status = 'passed' then 1 when status in ('failed', 'error') then 0
    end;

-- The same scores summed in another order may differ in their last bits, which is no change.
create function change_between(base float8, candidate float8) returns float8 language sql immutable
    return case when abs(candidate - base) * 1e12 <= abs(base) then 0 else candidate - base end;

-- Sums over the cases of two runs, for each split and for all (null), by the reason for leaving them out (null for
-- none). Hidden results are paired only with each other, and only if both runs have finished on the very same test
-- cases. Otherwise a sum over those in common, less a run's own total, would be the outcome of the rest.
create function pair_totals(base_run uuid, run uuid, grader text, wanted_split text) returns table (
    split text, excluded text, n bigint, base_mean float8, mean float8, delta float8, deviation float8,
    rose bigint, fell bigint, "binary" boolean, rate boolean
) language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    org constant uuid := evals_org();
    base runs := (select r from runs r where org_id = org and id = base_run);
    candidate runs := (select r from runs r where org_id = org and id = run);
    sealed constant boolean := base.test_cases > 0 and not run_is_revealed(base_run)
        or candidate.test_cases > 0 and not run_is_revealed(run);
    unpaired constant boolean := sealed and ('running' in (base.status, candidate.status) or exists (
        select from results r where org_id = org and run_id = any (array[base_run, run]) and r.split = 'test'
        group by case_fingerprint having min(run_id::text) = max(run_id::text) and base_run <> run
    ));
begin
    return query
    with cases as materialized (
        select run_id, case_key, min(r.split) as split, sealed and min(r.split) = 'test' as hidden,
            min(case_fingerprint) as fingerprint, avg(value) as value, bool_and(value in (0, 1)) as rate
        from (
            select *, case when unpaired and results.split = 'test' then 0 else metric_value(status, scores, grader) end as value
            from results where org_id = org and run_id = any (array[base_run, run])
        ) r
        group by run_id, case_key
    )
    select p.split, p.excluded, count(*), avg(p.base), avg(p.candidate), avg(difference),
        coalesce(stddev_samp(difference), 0), count(*) filter (where difference > 0),
        count(*) filter (where difference < 0), bool_and(p.base in (0, 1) and p.candidate in (0, 1)), bool_and(p.rate)
    from (
        -- A full join is always a merge or a hash, so no estimate can make it quadratic.
        select coalesce(c.split, b.split) as split, b.value as base, c.value as candidate, b.rate and c.rate as rate,
            change_between(b.value, c.value) as difference,
            case
                when b.fingerprint <> c.fingerprint then 'changed'
                when b.value is not null and c.value is not null then case when hidden and unpaired then 'held_out' end
                when b.value is not null and (
                    c.fingerprint is not null
                    or (base.dataset_id, base.version) = (candidate.dataset_id, candidate.version)
                    or exists (
                        select from snapshot_rows s
                        where s.org_id = org and s.dataset_id = candidate.dataset_id and s.case_key = b.case_key
                            and from_version <= candidate.version and to_version > candidate.version
                            and (sealed and s.split = 'test') = b.hidden and s.body_digest = (
                                select body_digest from results
                                where org_id = org and run_id = base_run and case_key = b.case_key limit 1
                            )
                        offset 0
                    )
                ) then 'missing'
                else 'other'
            end as excluded
        from (select * from cases where run_id = base_run) b
        full join (select * from cases where run_id = run) c using (case_key, hidden)
        offset 0
    ) p
    where coalesce(p.split = wanted_split, true)
    group by p.excluded, rollup (p.split);
end $$;
revoke execute on function pair_totals from public;
grant execute on function pair_totals to ax_request;
