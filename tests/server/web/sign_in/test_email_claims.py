"""Sign-in with the claims that Microsoft Entra ID and Okta send."""

import pytest

from ax_evals.errors import InvalidArgument
from ax_evals.server.settings import read_environment
from ax_evals.server.web.sign_in.settings import SignInSettings
from tests.support.people import ALL_SCOPES, Visitor, invite, notice
from tests.support.processes import Server
from tests.support.tenants import unique

OWNED, OTHER = "owned.example", "other.example"
ENTRA = {"tid": "our-tenant"}
GUEST = ENTRA | {"idp": "https://sts.example/their-tenant/"}
OKTA = {"idp": "00o1", "email_verified": None}  # Its ID token leaves that claim to the userinfo answer.
SETTING = "AX_OIDC_OWNED_DOMAINS"


@pytest.fixture(scope="module")
def server(provider):
    with Server(provider.env | {SETTING: f"{OWNED.upper()}, second.example"}) as running:
        yield running


@pytest.fixture
def join(server, provider, org):
    """Follows an invitation. Returns the refusal, or None once the person is a member."""

    def follow(domain, verified, id_token):
        admin, visitor = org.user("admin", ALL_SCOPES), Visitor(server.url)
        invitation = invite(admin, f"{unique('person')}@{domain}")
        claims = {"preferred_username": invitation["email"]} | id_token
        subject = provider.subject(invitation["email"], verified, id_token=claims)
        answer = visitor.get(visitor.through_provider(visitor.post(invitation["url"], way="sso"), subject))
        joined = invitation["email"] in [member["email"] for member in admin.rows("member_list")]
        assert answer.status_code == (303 if joined else 403)
        return None if joined else notice(answer)

    return follow


@pytest.mark.parametrize(
    ("domain", "verified", "id_token"),
    [
        (OTHER, None, ENTRA | {"xms_edov": True}),
        (OTHER, None, ENTRA | {"xms_edov": "1"}),
        (OTHER, None, GUEST | {"xms_edov": True}),
        (OWNED, None, ENTRA | {"acct": 0}),
        (OWNED, False, OKTA),
        (OWNED, False, OKTA | {"email": None}),
        ("second.example", False, {}),
        (OTHER, True, OKTA),
    ],
)
def test_an_address_counts_when_it_is_verified_or_its_domain_is_the_issuers(join, domain, verified, id_token):
    assert join(domain, verified, id_token) is None


@pytest.mark.parametrize("domain", [OTHER, f"sub.{OWNED}", f"not{OWNED}", f"{OWNED}.example"])
def test_any_other_domain_is_refused_with_the_setting_that_would_admit_it(join, domain):
    assert f"add {domain} to {SETTING}" in join(domain, False, OKTA)


def test_entra_without_its_claim_is_told_both_remedies(join):
    refused = join(OTHER, None, ENTRA)
    assert "optional claim xms_edov" in refused
    assert SETTING in refused


@pytest.mark.parametrize(
    ("id_token", "remedy"),
    [
        (ENTRA | {"xms_edov": False}, f"verify {OWNED} in the Entra ID tenant"),
        (ENTRA | {"xms_edov": "0"}, f"verify {OWNED} in the Entra ID tenant"),
        (GUEST, "optional claim xms_edov"),
        (ENTRA | {"acct": 1}, "optional claim xms_edov"),
    ],
)
def test_an_owned_domain_does_not_admit_a_guest_or_overrule_entra(join, id_token, remedy):
    refused = join(OWNED, None, id_token)
    assert remedy in refused
    assert SETTING not in refused


def test_a_claim_vouches_only_for_the_address_beside_it(join):
    assert "has not verified" in join(OTHER, None, ENTRA | {"xms_edov": True, "email": None})


def test_a_user_name_is_not_taken_for_an_address(server, provider):
    visitor, claims = Visitor(server.url), ENTRA | {"preferred_username": f"a@{OWNED}", "upn": f"a@{OWNED}"}
    subject = provider.subject(None, None, id_token=claims)
    assert "no email address" in notice(
        visitor.get(visitor.through_provider(visitor.post("/login", way="sso"), subject))
    )


@pytest.mark.parametrize(
    ("issuer", "domains", "advice"),
    [
        ("https://login.microsoftonline.com/common/v2.0", "", "AX_OIDC_ISSUER: must name your own tenant"),
        ("https://login.microsoftonline.us/organizations", "", "AX_OIDC_ISSUER: must name your own tenant"),
        ("https://accounts.google.com", OWNED, f"remove {SETTING}"),
        ("https://sso.example", "*.example.com", f"{SETTING}: must be whole domains"),
        ("https://sso.example", "@example.com", f"{SETTING}: must be whole domains"),
    ],
)
def test_settings_that_would_trust_anyone_stop_start_up(issuer, domains, advice):
    with pytest.raises(InvalidArgument, match=advice):
        read_environment(SignInSettings, oidc_issuer=issuer, oidc_client_id="ax", oidc_owned_domains=domains)
