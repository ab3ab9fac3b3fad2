-- How one run's values differ from another's, over the cases that match_cases pairs: sums, and the visible changes.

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
