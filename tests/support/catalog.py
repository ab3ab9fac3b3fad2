"""A database's schema as PostgreSQL's catalog describes it, in lines that can be compared."""

import difflib
import re

from tests.support.processes import query

# Each gives a name and a definition for every object of one kind. Privileges are sorted, as their order means nothing.
_OBJECTS = """
    with relations as (select *, oid::regclass::text as name from pg_class where relnamespace = 'ax'::regnamespace),
    columns as (
        select a.*, r.name || '.' || attname as name from pg_attribute a join relations r on r.oid = attrelid
        where attnum > 0 and not attisdropped and relkind not in ('i', 'I')
    ),
    functions as (select *, oid::regprocedure::text as name from pg_proc where pronamespace = 'ax'::regnamespace),
    privileges (name, acl) as (
        select 'schema ax', nspacl from pg_namespace where nspname = 'ax'
        union all select name, relacl from relations
        union all select name, attacl from columns
        union all select name, coalesce(proacl, acldefault('f', proowner)) from functions
        union all select 'new objects of kind ' || defaclobjtype::text, defaclacl from pg_default_acl
    )
    select 'relation ' || name, concat_ws(' ',
        'kind=' || relkind::text, 'persistence=' || relpersistence::text, 'row_security=' || relrowsecurity,
        'forced=' || relforcerowsecurity, 'options=' || array(select unnest(reloptions) order by 1)::text,
        'toast=' || (select t.reloptions::text from pg_class t where t.oid = r.reltoastrelid),
        pg_get_partkeydef(oid), pg_get_expr(relpartbound, oid), pg_get_viewdef(oid)
    ) from relations r where relkind not in ('i', 'I')
    union all select 'column ' || name, concat_ws(' ',
        format_type(atttypid, atttypmod), case when attnotnull then 'not null' end,
        'collate ' || nullif(attcollation, 0)::regcollation, 'default ' || pg_get_expr(adbin, adrelid),
        'identity=' || nullif(attidentity::text, ''), 'generated=' || nullif(attgenerated::text, ''),
        'storage=' || attstorage::text, 'compression=' || nullif(attcompression::text, ''),
        'statistics=' || nullif(attstattarget, -1), attoptions
    ) from columns left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    union all select format('constraint %s on %s', conname, conrelid::regclass), pg_get_constraintdef(oid)
        from pg_constraint where connamespace = 'ax'::regnamespace and contype <> 'n'
    union all select 'index ' || name, pg_get_indexdef(oid) from relations where relkind in ('i', 'I')
    union all select 'sequence ' || seqrelid::regclass, (to_jsonb(s) - 'seqrelid')::text from pg_sequence s
    union all select format('policy %s on %s', policyname, tablename),
        concat_ws(' ', permissive, cmd, roles, 'using ' || qual, 'with check ' || with_check) from pg_policies
    union all select format('trigger %s on %s', tgname, tgrelid::regclass),
        pg_get_triggerdef(oid) || ' enabled=' || tgenabled::text from pg_trigger where not tgisinternal
    union all select 'function ' || name, pg_get_functiondef(oid) from functions
    union all select 'type ' || t.oid::regtype, concat_ws(' ',
        format_type(nullif(typbasetype, 0), typtypmod), typnotnull, typdefault,
        array(select enumlabel from pg_enum where enumtypid = t.oid order by enumsortorder)
    ) from pg_type t where typnamespace = 'ax'::regnamespace and typtype in ('d', 'e')
    union all select 'grants on ' || name, array(select unnest(acl)::text order by 1)::text
        from privileges where cardinality(acl) > 0
    union all select 'comment on ' || pg_describe_object(classoid, objoid, objsubid), description
        from pg_description where (pg_identify_object(classoid, objoid, objsubid)).schema = 'ax'
"""
_STRING_OR_COMMENT = re.compile(r"('[^']*')|(?:[ \t]|--[^\n]*)+")


def _lines(definition):
    """Without comments, blank lines and indentation. Quoted text stays as it is."""
    bare = _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", definition)
    return [line.strip() for line in bare.splitlines() if line.strip()]


def describe(url):
    return {
        name: [definition] if name.startswith("comment on") else _lines(definition)
        for name, definition in query(url, _OBJECTS)
    }


def differences(migrated, declared):
    """A diff for each object that is not the same in both, or the empty string."""
    report = []
    for name in sorted(migrated.keys() | declared.keys()):
        old, new = migrated.get(name, []), declared.get(name, [])
        if " ".join(old) != " ".join(new):
            diff = list(difflib.unified_diff(old, new, lineterm="", n=1))
            report += [name, *(f"    {line}" for line in diff[2:] if not line.startswith("@@"))]
    return "\n".join(report)
