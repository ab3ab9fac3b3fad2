"""A database owner that is no superuser, reached directly and through PgBouncer in transaction mode."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from ax_evals.server.core.db.migrate import packaged_migrations
from tests.support.hosting import managed_database, own_cluster, pgbouncer
from tests.support.processes import Server, query
from tests.support.tenants import Org, case


def work(api):
    secret = f"secret of {api.user_id}"
    api = api.with_dataset([case("a"), case("b", "test", input=secret)], publish=True)
    run = api.run([{"case_key": "a", "status": "passed"}, {"case_key": "b", "status": "failed", "output": secret}])
    assert run["summary"]["all"]["pass_rate"]["mean"] == 0.5
    assert secret not in api.over_mcp().post("eval_results").text
    assert secret not in api.post("dataset_cases_export", version=1).text
    api.call("dataset_reveal", version=1)
    assert api.over_mcp().rows("dataset_version_cases", version=1, split="test")[0]["input"] == secret
    return api.ids["agent_id"]


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pgbouncer"])
def test_replicas_starting_together_migrate_once_and_keep_organizations_apart(pooled):
    with own_cluster() as cluster, ExitStack() as running:
        url, env = managed_database(cluster), {}
        if pooled:
            url, env = running.enter_context(pgbouncer(cluster, url)), {"AX_STATEMENT_CACHE": "false"}
        replicas = [running.enter_context(Server(env, database_url=url, wait=False)) for _ in range(2)]
        for replica in replicas:
            replica.wait_for(replica.is_ready)
        ledger = query(url, "SELECT count(*), count(DISTINCT applied_at) FROM ax.schema_migrations")
        assert tuple(ledger[0]) == (len(packaged_migrations()), 1)

        callers = [Org.create(replica).user() for replica in replicas * 3]
        with ThreadPoolExecutor(len(callers)) as threads:
            agents = list(threads.map(work, callers))
        assert [[row["id"] for row in caller.rows("agent_list")] for caller in callers] == [[id] for id in agents]
        # PgBouncer hands the same sessions to others, so nothing may be left set on them.
        assert tuple(query(url, "SELECT current_user, current_schema")[0]) == ("owner", "public")
