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

-- The split in which a run's version holds a case, or null if it does not or the case is erased.
create function split_in_version(run runs, wanted_key text, fingerprint bigint) returns text
language plpgsql stable as $$
begin
    return (
        select split from snapshot(run.org_id, run.dataset_id, run.version) s
        where case_key = wanted_key and case_fingerprint(case_key, body_digest) = fingerprint and not exists (
            select from erased_contents e
            where (e.org_id, e.dataset_id, e.content_id) = (s.org_id, s.dataset_id, s.content_id) offset 0
        )
    );
end $$;
revoke execute on function split_in_version from public;

create function placed_cases(run uuid, sealed boolean)
returns table (split text, hidden boolean, place int, case_key text, fingerprint bigint) language sql stable as $$
    select s.split, sealed and s.split = 'test', generate_series(s.first_place, s.first_place + s.cases - 1),
        unnest(c.case_keys[s.first_place : s.first_place + s.cases - 1]),
        unnest(c.fingerprints[s.first_place : s.first_place + s.cases - 1])
    from cases_of(run) c, unnest(c.splits) s
$$;
revoke execute on function placed_cases from public;

-- One entry for each case of either run: its split, and its place in each run, or 0. A case that cannot be paired on
-- any metric has no places, and the reason after its split, as in 'train changed'. `sealed` says that the test split
-- is hidden, and then a tag leaves it out.
create function match_cases(
    base_run uuid, run uuid, wanted_split text, tag text,
    out labels text[], out base_places int[], out places int[], out sealed boolean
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
    part record;
    kept int[];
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
        for part in
            select c.*, b.first_place - c.first_place as shift
            from unnest(base_splits) b join unnest(own_splits) c using (split)
            where coalesce(split = wanted_split, true) and not (sealed and split = 'test' and tag is not null)
        loop
            kept := array(select generate_series(part.first_place, part.first_place + part.cases - 1));
            if tag is not null then
                kept := array(select place from unnest(kept) place where has_tag[place]);
            end if;
            labels := labels || array_fill(part.split, array[cardinality(kept)]);
            places := places || kept;
            base_places := base_places || case part.shift when 0 then kept else array(select unnest(kept) + part.shift) end;
        end loop;
        return;
    end if;

    base_has_tag := case when tag is not null then tagged(base_run, tag) end;
    same_version := had_the_same_cases(base, candidate);
    select array_agg(concat_ws(' ', split, reason)), array_agg(case when reason is null then base_place else 0 end),
        array_agg(case when reason is null then place else 0 end)
    into labels, base_places, places
    from (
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
    ) matched;
end $$;
revoke execute on function match_cases from public;

-- The same scores summed in another order may differ in their last bits, which is no change. Nor is a difference so
-- small that its square would underflow.
create function change_between(base float8, base_variance float8, candidate float8) returns float8
language sql immutable return case
    when abs(candidate - base) * 1e12 <= greatest(abs(base), sqrt(base_variance), 1e-128) then 0 else candidate - base
end;

-- `cases` were matched, of which the base gave a value to `base_scored`, the candidate to `scored`, and both to `n`.
-- The rest are over those `n`, and are explained with `Differences` in the statistics.
create type differences as (
    label text, cases bigint, base_scored bigint, scored bigint, n bigint, base_total float8, total float8,
    outside bigint, rose bigint, fell bigint, net float8, size float8, squares float8, smallest float8, largest float8,
    uneven float8, uneven_above float8
);

-- Sums for each label. The arrays are variables because only then does taking an element not walk the array.
create function difference_totals(
    base_run uuid, run uuid, wanted text, labels text[], base_places int[], places int[], changed_only boolean
) returns setof differences language plpgsql stable as $$
declare
    base_means float8[];
    base_variances float8[];
    base_trials int[];
    own_means float8[];
    own_variances float8[];
    own_trials int[];
begin
    select means, variances, trials into base_means, base_variances, base_trials from values_of(base_run, wanted);
    select means, variances, trials into own_means, own_variances, own_trials from values_of(run, wanted);
    return query
    select label, count(*), count(b), count(c), count(d),
        coalesce(sum(b) filter (where d is not null), 0), coalesce(sum(c) filter (where d is not null), 0),
        count(d) filter (where least(b, c) < 0 or greatest(b, c) > 1),
        count(*) filter (where d > 0), count(*) filter (where d < 0),
        coalesce(sum(d), 0), coalesce(sum(abs(d)), 0), coalesce(sum(d * d), 0),
        coalesce(min(abs(d)) filter (where d <> 0), 'infinity'), coalesce(max(abs(d)), 0),
        coalesce(sum(e), 0), coalesce(sum(e) filter (where e > 0), 0)
    from (
        select label, b, c, d, case when (base_trials is not null or own_trials is not null) and d <> 0 and nb <> nc then
            ((nb * vb + nc * vc) * (nb + nc) + d * d * nb * nc) / (nb * nc * (nb + nc - 1)) - d * d
        end as e
        from (
            select *, coalesce(base_trials[i], 1)::float8 as nb, coalesce(base_variances[i], 0) as vb,
                coalesce(own_trials[j], 1)::float8 as nc, coalesce(own_variances[j], 0) as vc
            from (
                select *, base_means[i] as b, own_means[j] as c,
                    change_between(base_means[i], base_variances[i], own_means[j]) as d
                from (select unnest(labels) as label, unnest(base_places) as i, unnest(places) as j) matched
                where not changed_only or base_means[i] <> own_means[j] offset 0
            ) valued
        ) with_trials
    ) pairs
    group by label;
end $$;
revoke execute on function difference_totals from public;

-- Sums for each metric and label. With `by_tags`, the first metric's are also given for each list of tags, as labels
-- with no metric, leaving hidden cases out. `changed_only` skips equal cases, which is enough for a p-value.
create function pair_totals(
    base_run uuid, run uuid, metrics text[], wanted_split text, tag text, by_tags boolean, changed_only boolean
) returns table (metric text, totals differences)
language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    labels text[];
    base_places int[];
    places int[];
    sealed boolean;
    lists text[];
    list_of int[];
begin
    select * into labels, base_places, places, sealed from match_cases(base_run, run, wanted_split, tag);
    return query
    select name, d from unnest(metrics) name,
        difference_totals(base_run, run, name, labels, base_places, places, changed_only) d;
    if by_tags then
        select tag_lists, tag_list_of into lists, list_of from cases_of(run) where tag_lists <> '{[]}';
    end if;
    if lists is not null then
        select array_agg(lists[list_of[j]]), array_agg(i), array_agg(j) into labels, base_places, places
        from (select unnest(labels) as label, unnest(base_places) as i, unnest(places) as j) matched
        where j > 0 and not (sealed and label = 'test');
        return query
        select null, d from difference_totals(base_run, run, metrics[1], labels, base_places, places, changed_only) d;
    end if;
end $$;
revoke execute on function pair_totals from public;
grant execute on function pair_totals to ax_request;

-- The visible cases whose value differs between the runs.
create function changed_cases(base_run uuid, run uuid, wanted text, wanted_split text, tag text)
returns table (case_key text, split text, base float8, candidate float8, tags text)
language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    labels text[];
    base_places int[];
    places int[];
    sealed boolean;
    keys text[];
    lists text[];
    list_of int[];
    base_means float8[];
    base_variances float8[];
    own_means float8[];
begin
    select * into labels, base_places, places, sealed from match_cases(base_run, run, wanted_split, tag);
    select case_keys, tag_lists, tag_list_of into keys, lists, list_of from cases_of(run);
    select means, variances into base_means, base_variances from values_of(base_run, wanted);
    select means into own_means from values_of(run, wanted);
    return query
    select keys[j], label, base_means[i], own_means[j], lists[list_of[j]]
    from (select unnest(labels) as label, unnest(base_places) as i, unnest(places) as j) matched
    where not (sealed and label = 'test') and change_between(base_means[i], base_variances[i], own_means[j]) <> 0;
end $$;
revoke execute on function changed_cases from public;
grant execute on function changed_cases to ax_request;
