"""Database URLs as providers hand them out, against a real server that takes only TLS."""

import asyncio
import gc
import random
import socket
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from ax_evals.errors import AxError, InvalidArgument
from ax_evals.server.core.db.migrate import migrate
from ax_evals.server.core.db.url import connect, read_url
from tests.support.hosting import own_cluster
from tests.support.processes import Server, free_port, query, run_async, run_ax, wait_until
from tests.support.tenants import Org
from tests.support.tls_database import PASSWORD, tls_database

NEON = "sslmode=require&channel_binding=require"
# Each of these checks the server against the machine's own authorities.
PUBLIC = [NEON, "sslmode=verify-full", "sslrootcert=system", "sslmode=require&sslrootcert=system", "sslaccept=strict"]


@pytest.fixture(scope="module")
def database():
    with tls_database() as running:
        yield running


@pytest.fixture(autouse=True)
def plain_machine(monkeypatch, tmp_path, database):
    """Its own authorities do not include the database's."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SSL_CERT_FILE", str(database.other_ca))
    for name in ("PGSSLMODE", "PGSSLROOTCERT", "PGCHANNELBINDING"):
        monkeypatch.delenv(name, raising=False)
    yield
    gc.collect()  # So that a socket left open fails its own test.


def run(coroutine):
    async def then_settle():
        try:
            return await coroutine
        finally:
            await asyncio.sleep(0.01)  # A TLS socket closes a few turns of the loop after its connection.

    return run_async(then_settle())


def ask(url, statement="select ssl from pg_stat_ssl where pid = pg_backend_pid()", **options):
    async def fetch():
        connection = await connect(url, **options)
        try:
            return await connection.fetchval(statement)
        finally:
            await connection.close()

    return run(fetch())


def refusal(url):
    with pytest.raises(AxError, match=r"^AX_DATABASE_URL: ") as refused:
        run(migrate(url, []))
    assert "hunter2" not in refused.value.message
    return refused.value.message


@pytest.mark.parametrize(
    "parameters",
    [
        "",
        "sslmode=require&connect_timeout=15",
        "sslmode=verify-full&sslrootcert={ca}&connect_timeout=0",
        f"{NEON}&sslrootcert={{ca}}",
        "sslmode=require&supa=base-pooler.x",
        "pgbouncer=true&connection_limit=1&pool_timeout=20&schema=public&sslaccept=accept_invalid_certs",
        "sslmode=no-verify",
        "ssl=true",
        "channel_binding=prefer&gssencmode=disable&keepalives=1&keepalives_idle=30&target_session_attrs=read-write",
    ],
)
def test_usual_parameters_connect_over_tls(database, parameters):
    assert ask(database.url(parameters)) is True


def test_the_servers_own_parameters_still_reach_it(database):
    url = database.url("application_name=a%26b&options=-c%20work_mem%3D5MB&client_encoding=LATIN1")
    shown = "select array[current_setting('application_name'), current_setting('work_mem'), chr(233)]"
    assert ask(url, shown) == ["a&b", "5MB", "é"]


@pytest.mark.parametrize("parameters", PUBLIC)
def test_without_a_ca_file_the_machines_authorities_and_the_host_name_decide(database, parameters, monkeypatch):
    assert "add sslrootcert=" in refusal(database.url(parameters))
    monkeypatch.setenv("SSL_CERT_FILE", str(database.ca))
    assert ask(database.url(parameters)) is True
    assert "Use the host name" in refusal(database.url(parameters, "localhost"))


def test_libpqs_variables_and_usual_file_count(database, monkeypatch, tmp_path):
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    assert "in place of channel_binding" in refusal(database.url(""))
    (tmp_path / ".postgresql").mkdir()
    (tmp_path / ".postgresql/root.crt").write_bytes(database.ca.read_bytes())
    assert ask(database.url("")) is True
    monkeypatch.setenv("PGSSLROOTCERT", "system")
    assert "trusted authority" in refusal(database.url(""))


@pytest.mark.parametrize(
    ("parameters", "advice"),
    [
        ("sslmode=verify-full&sslrootcert={other_ca}", "not from a trusted authority"),
        ("sslmode=require&sslrootcert={other_ca}", "not from a trusted authority"),
        ("sslrootcert={other_ca}", "not from a trusted authority"),
        ("sslmode=verify-full&sslrootcert={ca}.gone", "ca.pem.gone, which sslrootcert names"),
        ("sslmode=require&sslcert={ca}", "sslrootcert takes the CA's certificate"),
        ("sslmode=verify-ca", "needs a CA file"),
        ("sslmode=disable&channel_binding=require", "turns TLS off"),
        ("sslmode=disable", "no encryption"),
        ("sslmode=verify", "sslmode must be one of"),
        ("channel_binding=required", "channel_binding must be one of"),
        ("require_auth=scram-sha-256", "cannot honour require_auth"),
        ("gssencmode=require", "cannot honour gssencmode"),
        ("connect_timeout=10s", "whole number of seconds"),
        ("sslnegotiation=quick", "sslnegotiation"),
        ("colour=blue", '"colour"). Remove that parameter'),
    ],
)
def test_a_failure_gets_its_own_advice(database, parameters, advice):
    assert advice in refusal(database.url(parameters))


def test_only_verify_full_checks_the_host_name(database):
    assert "Use the host name" in refusal(database.url("sslmode=verify-full&sslrootcert={ca}", "localhost"))
    assert ask(database.url("sslmode=verify-ca&sslrootcert={ca}", "localhost")) is True


def test_a_wrong_password_or_port_is_named(database):
    assert "Check the user and the password" in refusal(database.url("", password="hunter2"))
    assert "Check the host and the port" in refusal(f"postgresql://ax:hunter2@127.0.0.1:{free_port()}/ax")
    assert "USER:PASSWORD@HOST" in refusal("postgresql://ax:hunter2/ax")


def test_a_url_that_asks_for_tls_never_goes_without():
    with own_cluster(listen_addresses="127.0.0.1", port=str(port := free_port())):
        url = f"postgresql://ax@127.0.0.1:{port}/postgres"
        assert ask(url) is False
        for parameters in [*PUBLIC, "channel_binding=require", "ssl=true", "sslmode=no-verify"]:
            assert "does not offer" in refusal(f"{url}?{parameters}")


def test_connect_timeout_ends_the_wait_for_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://ax@127.0.0.1:{silent.getsockname()[1]}/ax?connect_timeout=1"
        assert read_url(url).connect_seconds == 1
        assert "timed out" in refusal(url)


def test_an_unescaped_password_is_refused_before_any_part_of_it_can_be_quoted():
    rng = random.Random(0)
    for _ in range(2000):
        password = "".join(rng.choices(["12", "ab", "a=b", *"@/?#&:"], k=rng.randint(1, 5)))
        if set(password) & set("@/?#"):
            with pytest.raises(InvalidArgument, match="percent-encoded"):
                read_url(f"postgresql://ax:{password}@127.0.0.1/ax{rng.choice(['', '?sslmode=require'])}")
    assert parse_qs(read_url("postgresql://127.0.0.1/ax?user=a@b").dsn.partition("?")[2]) == {"user": ["a@b"]}


@pytest.mark.parametrize(("parameters", "kept"), [("", 1), ("pgbouncer=true", 0)])
def test_no_statement_is_kept_behind_a_pooler(database, parameters, kept):
    named = "select count(*) from pg_prepared_statements"
    assert ask(database.url(parameters), named, statement_cache_size=10) == kept


def test_supabases_transaction_pooler_is_known_by_its_address():
    url = "postgresql://postgres.ref:pw@aws-0-eu-west-1.pooler.supabase.com:{}/postgres"
    assert [read_url(url.format(port)).behind_pooler for port in (6543, 5432)] == [True, False]


def test_the_server_its_probe_and_the_admin_commands_all_read_the_url(database):
    env = {"AX_DATABASE_URL": database.url(f"{NEON}&connect_timeout=15&schema=public"), "SSL_CERT_FILE": database.ca}
    with Server(env) as server:
        assert run_ax("admin", "org-create", "acme", env=env).returncode == 0
        assert "in place of channel_binding=require" in server.log()
        caller = Org.create(SimpleNamespace(url=server.url, database_url=database.cluster.url("evals"))).user()
        assert caller.rows("agent_list") == []

        query(database.cluster.url(), "ALTER ROLE owner PASSWORD 'rotated'")
        try:
            query(
                database.cluster.url(), "select pg_terminate_backend(pid) from pg_stat_activity where usename = 'owner'"
            )
            wait_until(lambda: not server.is_ready(), "the probe to fail")
            assert caller.post("agent_list").status_code == 503
        finally:
            query(database.cluster.url(), f"ALTER ROLE owner PASSWORD '{PASSWORD}'")
    refused = run_ax("admin", "org-create", "other", env=env | {"SSL_CERT_FILE": database.other_ca})
    assert "trusted authority" in refused.stderr
    assert "hunter2" not in refused.stderr + server.log()
