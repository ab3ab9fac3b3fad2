import pytest

from tests.support.people import mock_provider


@pytest.fixture(scope="module")
def provider():
    with mock_provider() as running:
        yield running
