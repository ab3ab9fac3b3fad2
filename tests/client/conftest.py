import os
import types

import pytest

from ax_evals.client import Client, transport
from ax_evals.server.web.openapi import encoded_document
from tests.support.lossy_proxy import LossyProxy
from tests.support.scripted_server import ScriptedServer
from tests.support.tenants import case


@pytest.fixture(autouse=True)
def no_ambient_credentials(monkeypatch, tmp_path):
    for name in ("AX_URL", "AX_TOKEN", "AX_CLIENT_ID", "AX_CLIENT_SECRET"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setitem(os.environ, "AX_CONFIG_DIR", str(tmp_path / "config"))


@pytest.fixture
def waits(monkeypatch):
    """The pauses between retries, noted instead of taken."""
    waits = []
    monkeypatch.setattr(transport, "time", types.SimpleNamespace(sleep=waits.append, monotonic=lambda: sum(waits)))
    return waits


@pytest.fixture
def scripted():
    with ScriptedServer() as server:
        server.pages["/api/v1/openapi.json"] = encoded_document
        yield server


@pytest.fixture
def scripted_client(scripted, waits):
    with Client(scripted.url, token="t", retries=3) as client:
        yield client


@pytest.fixture
def quick(monkeypatch):
    """Pauses are taken, but are short."""
    monkeypatch.setattr(transport, "FIRST_PAUSE", 0.002)
    monkeypatch.setattr(transport, "LONGEST_PAUSE", 0.02)


@pytest.fixture
def at(api):
    """A caller at a published dataset of 400 training cases, with keys from 000."""
    return api.with_dataset([case(f"{number:03}") for number in range(400)], publish=True)


@pytest.fixture
def proxy(server):
    with LossyProxy(("127.0.0.1", server.port)) as proxy:
        yield proxy


@pytest.fixture
def version(at, proxy, quick):
    """That dataset's version, through a proxy that is faultless until told otherwise."""
    with Client(proxy.url, token=at.token) as client:
        yield client.dataset(*at.ids.values()).version()
