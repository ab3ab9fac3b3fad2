import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.processes import Server
from tests.support.programs import missing
from tests.support.tenants import HTTP, Org

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _shared_http_client():
    with HTTP:
        yield


@pytest.fixture(scope="session")
def server():
    """The real server process. Tests share it, each in organizations of its own."""
    with Server({"AX_RATE_LIMIT": 1_000_000}) as running:
        yield running


@pytest.fixture
def org(server):
    return Org.create(server)


@pytest.fixture
def api(org):
    """A member with every scope but org:admin."""
    return org.user()


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("AX_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        missing("The public eval data (AX_TEST_DATA names its folder)")
    return Path(folder)
