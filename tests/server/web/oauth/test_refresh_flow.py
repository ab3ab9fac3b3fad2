from concurrent.futures import ThreadPoolExecutor

from tests.support.oauth import EVERYDAY, Flow, Member, issued, refusal
from tests.support.processes import query


def test_a_refresh_rotates_the_token(flow):
    first = flow.tokens()
    second = issued(flow.refresh(first))
    assert second["refresh_token"] != first["refresh_token"]
    assert flow.works(second)


def test_racing_refreshes_all_work(flow, age):
    with ThreadPoolExecutor(4) as threads:
        answers = [issued(response) for response in threads.map(flow.refresh, [flow.tokens()] * 4)]
    assert all(map(flow.works, answers))
    age(flow, "oauth_refresh_tokens.spent_at", "1 hour")
    assert flow.works(issued(flow.refresh(answers[1])))


def test_rfc_9700_4_14_2_late_reuse_ends_the_grant(flow, age):
    first = flow.tokens()
    second = issued(flow.refresh(first))
    age(flow, "oauth_refresh_tokens.spent_at", "100 seconds")
    issued(flow.refresh(first))
    age(flow, "oauth_refresh_tokens.spent_at", "21 seconds")
    assert refusal(flow.refresh(first)) == "invalid_grant"
    assert not flow.works(second)
    assert refusal(flow.refresh(second)) == "invalid_grant"


def test_reuse_within_the_grace_period_cannot_fork_the_grant_for_good(flow, age):
    first = flow.tokens()
    one, other = issued(flow.refresh(first)), issued(flow.refresh(first))
    one = issued(flow.refresh(one))
    age(flow, "oauth_refresh_tokens.spent_at", "1 hour")
    assert refusal(flow.refresh(other)) == "invalid_grant"
    assert not flow.works(one)


def test_rows_are_bounded_and_the_oldest_token_is_still_recognized(server, flow):
    first = latest = flow.tokens()
    for _ in range(20):
        latest = issued(flow.refresh(latest))
    for table in ("tokens", "oauth_refresh_tokens"):
        rows = f"select from ax.{table} join ax.credentials c on c.id = credential_id where client_id = $1"
        assert len(query(server.database_url, rows, flow.client_id)) == 12
    assert refusal(flow.refresh(first)) == "invalid_grant"
    assert not flow.works(latest)


def test_a_narrower_token_leaves_the_grant_whole(flow):
    narrow = issued(flow.refresh(flow.tokens(), scope="evals:read offline_access"))
    assert flow.api(narrow).record("whoami")["scopes"] == ["evals:read"]
    assert issued(flow.refresh(narrow))["scope"].split() == EVERYDAY


def test_a_grant_ends_after_thirty_idle_days(flow, age):
    tokens = flow.tokens()
    for _ in range(2):
        age(flow, "credentials.expires_at", "29 days")
        tokens = issued(flow.refresh(tokens))
    age(flow, "credentials.expires_at", "30 days")
    assert refusal(flow.refresh(tokens)) == "invalid_grant"


def test_a_removed_member_is_shut_out_even_once_added_again(org, admin):
    flow = Flow(Member(org))
    tokens, code = flow.tokens(), flow.code()
    query(org.server.database_url, "delete from ax.memberships where user_id = $1", flow.person.api.user_id)
    for _ in ("removed", "added again"):
        assert flow.api(tokens).refusal("agent_list").code == "PermissionDenied"
        assert refusal(flow.refresh(tokens)) == refusal(flow.redeem(code)) == "invalid_grant"
        org.user(email=flow.person.email)
