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
