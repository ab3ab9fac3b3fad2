"""Installs Arize Phoenix into an environment of its own, and runs it on loopback."""

import secrets
from pathlib import Path

from ax_evals.server.core.db.embedded_cluster import Cluster
from bench.hosts import Host
from bench.tools import installed
from tests.support.processes import Process, create_database, free_port, scratch_dir

VERSION = "20.26.1"
# With a later OpenTelemetry SDK it fails on import.
_PACKAGES = (f"arize-phoenix[pg]=={VERSION}", "opentelemetry-sdk<1.46")


def home() -> Path:
    return installed(f"phoenix-{VERSION}", *_PACKAGES)


def _keep_grpc_on_loopback() -> None:
    """Its gRPC port ignores PHOENIX_HOST and binds every interface."""
    (path,) = home().glob("lib/python*/site-packages/phoenix/server/grpc_server.py")
    source = path.read_text()
    patched = source.replace('_port(f"[::]:', '_port(f"127.0.0.1:')
    if "[::]" in patched or patched.count('_port(f"127.0.0.1:') != 2:
        raise SystemExit(f"{path} does not bind its port as expected, so Phoenix was not started.")
    if patched != source:
        path.write_text(patched)


def phoenix_host(cluster: Cluster) -> Host:
    _keep_grpc_on_loopback()
    port, database_url, directory = free_port(), create_database(cluster), scratch_dir()
    secret_names = ("PHOENIX_SECRET", "PHOENIX_ADMIN_SECRET", "PHOENIX_DEFAULT_ADMIN_INITIAL_PASSWORD")
    environment = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": port,
        "PHOENIX_GRPC_PORT": free_port(),
        "PHOENIX_ENABLE_PROMETHEUS": "false",
        "PHOENIX_WORKING_DIR": directory,
        "PHOENIX_SQL_DATABASE_URL": database_url,
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
        "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "MONTY",
        "PHOENIX_ENABLE_AUTH": "true",
        "PHOENIX_ENABLE_MCP_CODE_MODE": "false",  # Its default mode is much the slower.
        **{name: f"a1{secrets.token_hex(24)}" for name in secret_names},
    }
    process = Process([home() / "bin" / "phoenix", "serve"], environment, cwd=directory)
    return Host(process, port, cluster, database_url)
