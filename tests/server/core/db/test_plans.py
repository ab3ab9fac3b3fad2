"""Every operation stays on its indexes and reads a bounded number of rows, whatever the planner believes.

The calls go through the real server, so each statement runs as the request role after enter(). The server has a
single connection, which keeps every plan that it has made.
"""

from contextlib import contextmanager

import pytest

from bench.caller import new_organizations
from bench.everything.operations import OPERATIONS, operation_of
from bench.everything.site import Shape, Site, main_agent, neighbours, unique
from bench.hosts import ax_host, own_cluster
from tests.support.plans import EXPLAINING, explaining, faults, plans_of
from tests.support.processes import THROWAWAY, query

PAGE = 3
# Of any one table, in a call. There are more rows than this of everything, so reading them all shows.
ALLOWED_ROWS = 60
CROWD = 80
LARGE, SMALL, TINY = Shape(2000, 250, runs=CROWD), Shape(40, 250), Shape(3, 250)
# Work that grows with a dataset is done on a small one, where reading its neighbours or pairing every row shows.
ALLOWED_ROWS_A_CASE = 8
# Deleting an eval checks its foreign keys by a pass over the organization's evals, datasets and runs. An index for that
# rare step would tempt the planner in common ones.
OTHER_ALLOWANCES = {"eval_results_record, 100 results": 100 * 4, "eval_delete": 5 * CROWD, "agent_delete": 5 * CROWD}
CROWDING = (
    "member_update",
    *(f"{subject}_create" for subject in ("agent", "eval", "dataset", "invitation", "token", "client")),
    "dataset_reveal",
)


def requests(label, site):
    """The call, ready to send. A list is asked for its first page, and for one far in."""
    name, fields = operation_of(label).name, operation_of(label).arguments.model_fields
    arguments = OPERATIONS[label].arguments(site)
    variants = [{"page_size": PAGE} if "page_size" in fields else {}]
    if "page_token" in fields:
        far_in = site.caller.call(name, **arguments | {"page_size": ALLOWED_ROWS + PAGE})["nextPageToken"]
        variants += [{"page_size": PAGE, "page_token": far_in}] if far_in else []
    return [site.caller.prepare(name, "HTTP", **arguments | variant) for variant in variants]


def call(label, site):
    for send in requests(label, site):
        send().body()


@contextmanager
def service():
    with own_cluster(**THROWAWAY, **EXPLAINING) as cluster, ax_host(cluster, {"AX_POOL_SIZE": 1}) as host:
        yield host, main_agent(host)


def fill(host, agent):
    new_organizations(host, *(unique("idle") for _ in range(CROWD)))
    neighbours(host, 5)
    large = Site(host, agent, LARGE)
    for label in CROWDING:
        for _ in range(CROWD):
            call(label, large)
    return large


def faults_by_label(agent, large):
    small, cluster, found = Site(large.host, agent, SMALL), large.host.cluster, {}
    with explaining(cluster):
        for label in sorted(OPERATIONS, key=lambda label: operation_of(label).writes):
            grows = OPERATIONS[label].grows
            allowed = ALLOWED_ROWS_A_CASE * SMALL.cases if grows else OTHER_ALLOWANCES.get(label, ALLOWED_ROWS)
            found[label] = []
            for send in requests(label, small if grows else large):
                with plans_of(cluster) as plans:
                    send().body()
                assert any("enter(" in plan["Query Text"] for plan in plans)
                found[label] += faults(plans, allowed)
    return found


@pytest.fixture(scope="module")
def grown_without_statistics():
    with service() as (host, agent):
        large = fill(host, agent)
        found = {"no statistics": faults_by_label(agent, large)}
        query(host.database_url, "analyze")
        return found | {"analyzed": faults_by_label(agent, large)}


@pytest.fixture(scope="module")
def grown_since_analyzed():
    with service() as (host, agent):
        tiny = Site(host, agent, TINY)
        query(host.database_url, "vacuum analyze")
        for label in OPERATIONS:
            call(label, tiny)
        large = fill(host, agent)
        found = {"plans cached when tiny": faults_by_label(agent, large)}
        host.stop()
        host.start()
        return found | {"statistics from when tiny": faults_by_label(agent, large)}


@pytest.mark.parametrize("label", OPERATIONS)
def test_reads_are_bounded_with_and_without_statistics(grown_without_statistics, label):
    assert not {state: found[label] for state, found in grown_without_statistics.items() if found[label]}


@pytest.mark.parametrize("label", OPERATIONS)
def test_reads_are_bounded_with_stale_statistics(grown_since_analyzed, label):
    assert not {state: found[label] for state, found in grown_since_analyzed.items() if found[label]}
