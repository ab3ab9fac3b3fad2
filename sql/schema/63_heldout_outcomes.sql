-- Who sees how a test case went. On a yes/no case a status is the answer, so an outcome is as secret as content.
--
-- The policy hides a hidden result's whole row. The functions here give back only what may be known of it: its key.
-- The next file has the totals that count it.

create function run_is_revealed(run uuid) returns boolean language plpgsql stable security definer set search_path = ax, pg_temp as $$
begin
    return is_trusted() and exists (
        select from runs r where r.org_id = evals_org() and r.id = run and exists (
            select from reveals
            where (org_id, dataset_id, version, user_id) = (r.org_id, r.dataset_id, r.version, revealer()) offset 0
        )
    );
end $$;
revoke execute on function run_is_revealed from public;
grant execute on function run_is_revealed to ax_request;

create policy revealed on results as restrictive for select to ax_request
    using (split <> 'test' or (select is_trusted()) and run_is_revealed(run_id));

-- The rows of one run that the policy admits. For reading them all: it asks about the reveal once, not for each row.
create function visible_results(run uuid) returns setof results language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    revealed constant boolean := run_is_revealed(run);
begin
    return query select * from results where org_id = evals_org() and run_id = run and (revealed or split <> 'test');
end $$;
revoke execute on function visible_results from public;
grant execute on function visible_results to ax_request;

-- A run's next results in the order of key and trial, which says nothing of how they went. A hidden one has only its
-- key, trial and split.
create function listed_results(run uuid, wanted_split text, after_key text, after_trial int, most int)
returns table (
    case_key text, trial int, split text, status text, scores json, latency_ms float8, cost_usd float8, tokens json,
    content_id bigint
) language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    revealed constant boolean := run_is_revealed(run);
begin
    return query
    select r.case_key, r.trial, r.split, shown.* from (
        (
            select * from results r
            where wanted_split is null and r.org_id = evals_org() and r.run_id = run
                and (r.case_key, r.trial) > (after_key, after_trial)
            order by r.case_key, r.trial limit most
        ) union all (
            -- One short index range for each status, merged.
            select r.* from unnest('{passed,failed,error,skipped,completed}'::text[]) wanted_status, lateral (
                select * from results r
                where r.org_id = evals_org() and r.run_id = run and r.split = wanted_split and r.status <= wanted_status
                    and (r.status, r.case_key, r.trial) > (wanted_status, after_key, after_trial)
                order by r.status, r.case_key, r.trial limit most
            ) r
            where wanted_split is not null order by r.case_key, r.trial limit most
        )
    ) r
    left join lateral (
        select r.status, r.scores, r.latency_ms, r.cost_usd, r.tokens, r.content_id where revealed or r.split <> 'test'
    ) shown on true;
end $$;
revoke execute on function listed_results from public;
grant execute on function listed_results to ax_request;

-- Tells a resent result from a changed one: true if it is what is stored, and null if nothing is. That would also
-- confirm a guess at a hidden result, so only the user who started the run can resend one, and only until it ends.
create function is_resent(run uuid, keys text[], trials int[], digests bytea[]) returns setof boolean language plpgsql stable security definer set search_path = ax, pg_temp as $$
declare
    may_resend_test constant boolean := run_is_revealed(run) or exists (
        select from runs where org_id = evals_org() and id = run and created_by = revealer() and summary is null
    );
begin
    return query
    select (
        select r.digest = given.digest and (may_resend_test or r.split <> 'test') from results r
        where (r.org_id, r.run_id, r.case_key, r.trial) = (evals_org(), run, given.case_key, given.trial)
    )
    from unnest(keys, trials, digests) given (case_key, trial, digest);
end $$;
revoke execute on function is_resent from public;
grant execute on function is_resent to ax_request;
