-- How far a test split can still be relied on: which inputs were once readable, and how many runs have used it.

-- Inputs that a draft case outside the test split once had, before it was edited or moved into the test split.
create table past_open_inputs (
    org_id uuid not null,
    dataset_id uuid not null,
    normal_input_digest bytea not null,
    primary key (org_id, dataset_id, normal_input_digest),
    foreign key (org_id, dataset_id) references datasets on delete cascade
);
alter table past_open_inputs enable row level security;
grant select on past_open_inputs to ax_request;
create policy own_org on past_open_inputs to ax_request using (org_id = (select evals_org()));

-- Writes an audit record when a case leaves the test split, and fills past_open_inputs.
create function record_case_history() returns trigger
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    if old.split = 'test' and new.split <> 'test' then
        insert into audit_log (org_id, action, details) values (old.org_id, 'case_left_test', json_build_object(
            'dataset_id', old.dataset_id, 'case_key', old.case_key, 'split', new.split
        ));
    elsif old.split <> 'test' and (new.split = 'test' or new.normal_input_digest <> old.normal_input_digest) then
        insert into past_open_inputs values (old.org_id, old.dataset_id, old.normal_input_digest)
        on conflict do nothing;
    end if;
    return null;
end $$;
revoke execute on function record_case_history from public;
create trigger record_case_history after update on cases for each row
    when (old.split <> new.split or old.normal_input_digest <> new.normal_input_digest)
    execute function record_case_history();

-- Runs started against each test split. Deleting a run does not lower the number, so it is stored and not counted.
create table test_split_uses (
    org_id uuid not null,
    dataset_id uuid not null,
    test_hash text not null,
    run_count int not null,
    primary key (org_id, dataset_id, test_hash),
    foreign key (org_id, dataset_id) references datasets
);
alter table test_split_uses enable row level security;
grant select on test_split_uses to ax_request;
create policy own_org on test_split_uses to ax_request using (org_id = (select evals_org()));

create function count_test_split_use() returns trigger
language plpgsql security definer set search_path = ax, pg_temp as $$
begin
    insert into test_split_uses as uses
    select org_id, dataset_id, test_hash, 1
    from versions where org_id = new.org_id and dataset_id = new.dataset_id and version = new.version
    on conflict (org_id, dataset_id, test_hash) do update set run_count = uses.run_count + 1;
    return null;
end $$;
revoke execute on function count_test_split_use from public;
create trigger count_test_split_use after insert on runs for each row execute function count_test_split_use();
