import pytest

from ax_evals.errors import ResourceExhausted
from ax_evals.server.core import rate_limit


def test_each_user_has_a_minute_of_their_own(monkeypatch):
    limiter = rate_limit.RateLimiter(2)

    def spend(user, at):
        monkeypatch.setattr(rate_limit, "monotonic", lambda: at)
        limiter.spend(user)

    for user, at in (("a", 0), ("b", 30), ("a", 31), ("b", 32)):
        spend(user, at)
    with pytest.raises(ResourceExhausted) as refused:
        spend("a", 45)
    assert refused.value.retry_after == 15
    spend("a", 60)
    with pytest.raises(ResourceExhausted):
        spend("b", 60)
