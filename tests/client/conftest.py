import os
import types

import pytest

from ax_evals.client import Client, transport
from ax_evals.server.web.openapi import encoded_document
from tests.support.scripted_server import ScriptedServer


@pytest.fixture(autouse=True)
def no_ambient_credentials(monkeypatch, tmp_path):
    for name in ("AX_URL", "AX_TOKEN", "AX_CLIENT_ID", "AX_CLIENT_SECRET"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setitem(os.environ, "AX_CONFIG_DIR", str(tmp_path / "config"))


@pytest.fixture
def waits(monkeypatch):
    """The pauses between retries, noted instead of taken."""
    waits = []
    monkeypatch.setattr(transport, "time", types.SimpleNamespace(sleep=waits.append))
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
