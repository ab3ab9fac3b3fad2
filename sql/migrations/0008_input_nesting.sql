-- An input's digest was of its words alone, so [[1,2],[3]] counted as a leak of [[1],[2,3]]. That of a list or an
-- object now ends with a digest of its nesting.

create function pg_temp.nesting(item jsonb) returns text language plpgsql immutable as $$
begin
    return case jsonb_typeof(item)
        when 'object' then '{' || (
            select coalesce(string_agg(pg_temp.nesting(value), '' order by key collate "C"), '') from jsonb_each(item)
        ) || '}'
        when 'array' then '[' || (
            select coalesce(string_agg(pg_temp.nesting(value), '' order by place), '')
            from jsonb_array_elements(item) with ordinality items (value, place)
        ) || ']'
        else '.'
    end;
end $$;

-- jsonb cannot hold a NUL. The next character sorts in the same place.
create temporary table nestings on commit drop as
select org_id, id as content_id, substr(sha256(convert_to(
    pg_temp.nesting(regexp_replace(input, '(?<!\\)((?:\\\\)*)\\u0000', '\1\\u0001', 'g')::jsonb), 'UTF8'
)), 1, 8) as digest
from case_contents where left(input, 1) in ('[', '{');
analyze nestings;

-- No case is edited here, so the triggers that record edits must not run.
alter table cases disable trigger user;
update cases c set normal_input_digest = normal_input_digest || n.digest
from nestings n where (n.org_id, n.content_id) = (c.org_id, c.content_id);
alter table cases enable trigger user;
update snapshot_rows s set normal_input_digest = normal_input_digest || n.digest
from nestings n where (n.org_id, n.content_id) = (s.org_id, s.content_id);

-- The content behind these is gone. A copy that ends in a zero byte matches the same words in any nesting.
insert into past_open_inputs select org_id, dataset_id, normal_input_digest || '\x00' from past_open_inputs;

drop function pg_temp.nesting;
