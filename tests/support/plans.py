"""What PostgreSQL really did for a request, from auto_explain: functions, triggers, key checks and policies too."""

import json
import os
import re
from collections import Counter
from contextlib import contextmanager

from tests.support.processes import query, wait_until

EXPLAINING = {
    "shared_preload_libraries": "auto_explain",
    "auto_explain.log_analyze": "on",
    "auto_explain.log_buffers": "on",
    "auto_explain.log_timing": "off",
    "auto_explain.log_nested_statements": "on",
    "auto_explain.log_format": "json",
    "autovacuum": "off",
}
_OPEN_TRANSACTIONS = """select from pg_stat_activity
    where backend_type = 'client backend' and xact_start is not null and pid <> pg_backend_pid()"""
_PLAN = re.compile(r"plan:\n(\t\{\n.*?\n\t\})$", re.MULTILINE | re.DOTALL)
# One descent of an index, with the table's page and a few dead versions of the row.
_BUFFERS_A_LOOKUP = 10
_BUFFERS_A_ROW = 3


@contextmanager
def explaining(cluster):
    """Open connections stay open, and keep the plans that they have cached."""

    def log_from(milliseconds):
        query(cluster.url(), f"alter system set auto_explain.log_min_duration = {milliseconds}")
        query(cluster.url(), "select pg_reload_conf()")
        wait_until(lambda: query(cluster.url(), "show auto_explain.log_min_duration")[0][0] == milliseconds, "a reload")

    log_from("0")
    try:
        yield
    finally:
        log_from("-1")


@contextmanager
def plans_of(cluster):
    """A list that, after the block, holds the plan of each statement run in it."""
    plans = []
    with cluster.log_path.open() as log:
        _wait_for_commits(cluster)
        log.seek(0, os.SEEK_END)
        yield plans
        _wait_for_commits(cluster)
        logged = map(json.loads, _PLAN.findall(log.read()))
        plans += [plan for plan in logged if plan["Query Text"] != _OPEN_TRANSACTIONS]


def _wait_for_commits(cluster):
    """A read is answered before it commits, and its last plan is logged only then."""
    wait_until(lambda: not query(cluster.url(), _OPEN_TRANSACTIONS), "the service's transactions to end")


def _nodes(node):
    yield node
    for child in node.get("Plans", ()):
        yield from _nodes(child)


def _buffers(node):
    return node["Shared Hit Blocks"] + node["Shared Read Blocks"]


def faults(plans, allowed_rows):
    """Where the plans scan a table, walk an index for what it cannot seek, or read more rows than allowed."""
    found, read, worst = set(), Counter(), {}
    for plan in plans:
        statement = " ".join(plan["Query Text"].split())[:400]
        for node in _nodes(plan["Plan"]):
            loops, table = node["Actual Loops"], node.get("Relation Name")
            removed = sum(value for name, value in node.items() if name.startswith("Rows Removed"))
            rows = round((node["Actual Rows"] + removed) * loops)
            index = f"{node.get('Index Name', table or '')} {node.get('Index Cond', '')}"
            where = f"{node['Node Type']} {index} in: {statement}"
            if not table or node["Node Type"] == "ModifyTable":
                if rows > allowed_rows:
                    found.add(f"{rows} rows by {where}")
                continue
            read[table] += rows
            worst[table] = max(worst.get(table, (0, "")), (rows, where))
            own_buffers = _buffers(node) - sum(map(_buffers, node.get("Plans", ())))
            if loops and node["Node Type"] == "Seq Scan":
                found.add(where)
            elif "Index Name" in node and own_buffers > _BUFFERS_A_LOOKUP * loops + _BUFFERS_A_ROW * rows:
                found.add(f"{own_buffers} buffers for {rows} rows by {where}")
    found |= {
        f"{rows} rows of {table}, most by {worst[table][1]}" for table, rows in read.items() if rows > allowed_rows
    }
    return sorted(found)
