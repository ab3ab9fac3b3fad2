from starlette.routing import Route

from ax_evals.server.web.console.account import credentials, profile, sign_in
from ax_evals.server.web.sign_in.single_sign_on import CALLBACK_PATH

sign_in_routes = [
    Route("/login", sign_in.login, methods=["GET", "POST"]),
    Route(CALLBACK_PATH, sign_in.sso_callback),
    Route("/invitation", sign_in.invitation, methods=["GET", "POST"]),
    Route("/logout", sign_in.logout, methods=["POST"]),
]
routes = [
    Route("/account", profile.account, methods=["GET", "POST"]),
    Route("/account/sso", profile.connect_sso, methods=["POST"]),
    Route("/account/organization", profile.switch_organization, methods=["POST"]),
    Route("/account/tokens", credentials.tokens, methods=["GET", "POST"]),
    Route("/account/tokens/revoke", credentials.revoke_token, methods=["POST"]),
    Route("/account/apps", credentials.apps),
    Route("/account/apps/revoke", credentials.revoke_app, methods=["POST"]),
]
