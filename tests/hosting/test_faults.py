"""Several organizations write and read through a proxy while replicas and the database fail in turn."""

import itertools
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx2

from ax_evals.server.core.db.embedded_cluster import Cluster
from tests.support.hashes import content_hash
from tests.support.hosting import Site, crash, own_cluster, rebuild_standby
from tests.support.processes import AX, environment, query, scratch_dir, wait_until
from tests.support.tenants import Org, case

ROUNDS_OF_FOUR_FAULTS = 5
BATCH = 120
RUN_CASES = 4000


class Interrupted(Exception):
    """The call may or may not have taken effect."""


class Tenant:
    """One organization's traffic, and its own record of what the service acknowledged."""

    def __init__(self, site):
        self.org = Org.create(SimpleNamespace(url=site.url, database_url=site.database_url))
        self.api = self.org.user().with_dataset([case("first", input=self.org.name)], publish=True)
        self.imports, self.versions, self.recordings = [], [], []
        self.interruptions = []
        self.completed = self.reads = 0

    def attempt(self, api, name, **arguments):
        try:
            response = api.post(name, **arguments)
        except httpx2.TransportError as error:
            response = httpx2.Response(502, text=repr(error))
        if response.status_code in (502, 503, 504) or re.search('"(Unavailable|InDoubt): ', response.text):
            self.interruptions.append(f"{name}: {response.status_code} {response.text}")
            raise Interrupted
        assert response.status_code == 200, response.text
        assert set(re.findall(r"org-[0-9a-f]{10}", response.text)) <= {self.org.name}
        return response.json()

    def batch(self, number):
        splits = itertools.cycle(["train", "validation", "test"])
        return [case(f"{number}/{i}", next(splits), input=f"{self.org.name} {number} {i}") for i in range(BATCH)]

    def write(self, number):
        dataset = self.attempt(self.api, "dataset_create", values={"name": f"dataset-{number}"})["record"]
        api = self.api.at(dataset_id=dataset["id"])
        for version in (1, 2):
            cases = self.batch(version)
            self.attempt(api, "dataset_cases_import", lines=cases)
            self.imports.append((dataset["id"], version))
            published = self.attempt(api, "dataset_publish", values={"version": version})["record"]
            self.versions.append((dataset["id"], version, published["content_hash"]))
        run = self.attempt(api, "eval_run_create", values={"version": 2})["record"]
        results = [{"case_key": row["case_key"], "status": "passed", "output": self.org.name} for row in cases]
        self.attempt(api, "eval_results_record", run_id=run["id"], results=results)
        self.recordings.append(run["id"])
        self.completed += 1

    def read(self, _):
        # Every caller's JSON-RPC id is 1, so a response delivered by id alone would cross.
        reply = self.attempt(self.api.over_mcp(), "dataset_version_cases", version=1)
        assert [row["input"] for row in reply["result"]["structuredContent"]["rows"]] == [self.org.name]
        self.reads += 1

    def verify(self, replica):
        self.api.url = replica.url
        imports, versions = [], []
        for dataset in self.api.rows("dataset_list"):
            if dataset["id"] == self.api.ids["dataset_id"]:
                continue
            api = self.api.at(dataset_id=dataset["id"])
            batches, left_over = divmod(len(api.call("dataset_cases_export")), BATCH)
            assert left_over == 0
            imports += [(dataset["id"], number + 1) for number in range(batches)]
            for version in api.rows("dataset_versions"):
                number = version["version"]
                api.call("dataset_reveal", version=number)
                sent = [row for batch in range(number) for row in self.batch(batch + 1)]
                stored = api.call("dataset_cases_export", version=number)
                assert {row["case_key"] for row in stored} == {row["case_key"] for row in sent}
                assert content_hash(stored) == content_hash(sent)
                assert version["content_hash"] == content_hash(stored)
                versions.append((dataset["id"], number, version["content_hash"]))
        assert set(self.imports) <= set(imports)
        assert set(self.versions) <= set(versions)
        recorded = {
            run["id"]: len(self.api.rows("eval_results", run_id=run["id"], fields=["status"], page_size=200))
            for run in self.api.rows("eval_runs")
        }
        assert set(recorded.values()) <= {0, BATCH}
        assert {recorded[run] for run in self.recordings} == {BATCH}


@contextmanager
def one_long_run(site):
    """An `ax run` that records slowly for as long as the block lasts. Then it must finish whole."""
    org, folder = Org.create(SimpleNamespace(url=site.url, database_url=site.database_url)), scratch_dir()
    cases = [case(f"{n:04}", input=n, expected=n) for n in range(RUN_CASES)]
    api = org.user().with_dataset(cases, publish=True)
    task = "import os, time\ndef task(n):\n    os.path.exists('hurry') or time.sleep(0.2)\n    return n\n"
    (folder / "agent.py").write_text(task)
    variables = {
        "AX_URL": site.url,
        "AX_TOKEN": api.token,
        "AX_AGENT": api.ids["agent_id"],
        "AX_EVAL": api.ids["eval_id"],
    }
    command = [AX, "run", "--task", "agent.py:task", "--grader", "exact", "--concurrency", "1", "--name", "long"]
    with subprocess.Popen(command, cwd=folder, env=environment(variables), stdin=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: api.rows("eval_runs") and api.rows("eval_results", run_id="long"), "a first result")
            yield
            assert process.poll() is None
            (folder / "hurry").touch()
            assert process.wait(120) == 0
        finally:
            process.kill()
    assert [run["status"] for run in api.rows("eval_runs")] == ["completed"]
    stored = [(row["output"], row["status"]) for row in api.call("eval_results_export", run_id="long")]
    assert stored == [(n, "passed") for n in range(RUN_CASES)]


class Faults:
    def __init__(self, site, primary, standby):
        self.site, self.primary, self.standby = site, primary, standby
        self.victims = itertools.cycle(site.replicas)

    def kill_a_replica(self):
        victim = next(self.victims)
        victim.kill()
        self.site.bring_back(victim)

    def restart_each_replica(self):
        for replica in self.site.replicas:
            assert replica.stop() == 0
            self.site.bring_back(replica)

    def crash_the_database(self):
        crash(self.primary)
        self.primary.start()

    def promote_the_standby(self):
        crash(self.primary)
        assert query(self.standby.url(), "SELECT pg_promote()")[0][0]
        self.primary, self.standby = self.standby, self.primary
        rebuild_standby(self.standby, self.primary)


def test_nothing_acknowledged_is_lost_and_the_service_recovers_by_itself():
    with own_cluster(synchronous_standby_names="*", wal_retrieve_retry_interval="100ms") as primary:
        standby = Cluster(scratch_dir() / "postgres", primary.settings)
        hosts = f"host={primary.socket_dir},{standby.socket_dir}&port=5432,5432"
        url = f"postgresql://ax@/postgres?{hosts}&target_session_attrs=primary"
        try:
            rebuild_standby(standby, primary)
            with Site(url, "http", {"AX_DRAIN_SECONDS": 3, "AX_RATE_LIMIT": 1_000_000}) as site:
                tenants = [Tenant(site) for _ in range(3)]
                with one_long_run(site):
                    suffer(Faults(site, primary, standby), tenants)
                assert any(tenant.interruptions for tenant in tenants)
                for tenant in tenants:
                    tenant.verify(site.replicas[0])
                assert not any('"event":"fault"' in replica.log() for replica in site.replicas)
        finally:
            standby.stop(signal.SIGQUIT)


def suffer(faults, tenants):
    done = threading.Event()

    def repeat(step, pause):
        for number in itertools.count():
            if done.wait(pause):
                return
            with suppress(Interrupted):
                step(number)

    def recover():
        before = [(tenant.completed, tenant.reads) for tenant in tenants]

        def all_moved():
            for finished in filter(lambda future: future.done(), traffic):
                finished.result()
            return all(
                t.completed > writes and t.reads > reads for t, (writes, reads) in zip(tenants, before, strict=True)
            )

        wait_until(all_moved, "every organization's calls to succeed again")

    with ThreadPoolExecutor(2 * len(tenants)) as threads:
        traffic = [threads.submit(repeat, *job) for t in tenants for job in ((t.write, 0.3), (t.read, 0.05))]
        try:
            for _ in range(ROUNDS_OF_FOUR_FAULTS):
                recover()
                for tenant in tenants:
                    tenant.interruptions.clear()
                faults.restart_each_replica()
                assert [failed for tenant in tenants for failed in tenant.interruptions] == []
                for fault in (faults.crash_the_database, faults.promote_the_standby, faults.kill_a_replica):
                    recover()
                    # Strike while a write is under way, not in the pause between two.
                    imported = len(tenants[0].imports)
                    wait_until(lambda imported=imported: len(tenants[0].imports) > imported, "a write to interrupt")
                    fault()
            recover()
        finally:
            done.set()
    for future in traffic:
        future.result()
