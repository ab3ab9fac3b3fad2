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
