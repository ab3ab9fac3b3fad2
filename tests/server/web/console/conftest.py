import pytest

from tests.support.browser import chromium, new_tab, tab
from tests.support.console import SignedIn

__all__ = ["chromium", "new_tab", "tab"]


@pytest.fixture
def visitor(server, api):
    """The `api` fixture's user, signed in to the console."""
    return SignedIn(server, api.user_id)
