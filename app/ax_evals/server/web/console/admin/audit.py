"""The audit log's page."""

from starlette.responses import Response

from ax_evals.server.web.console.calls import call
from ax_evals.server.web.console.frame import page
from ax_evals.server.web.console.pages import render
from ax_evals.server.web.state import Request

# What the filter offers. An action that is not here is still listed, under its own name.
ACTIONS = {
    "version_revealed": "Revealed test cases",
    "case_left_test": "Moved a case out of test",
    "max_test_runs_changed": "Changed the limit on test runs",
    "version_published": "Published a version",
    "version_registered": "Registered a version",
    "draft_restored": "Restored a draft",
    "dataset_deleted": "Deleted a dataset",
    "eval_deleted": "Deleted an eval",
    "agent_deleted": "Deleted an agent",
    "cases_erased": "Erased cases",
    "run_renamed": "Renamed a run",
    "user_deleted": "Deleted an account",
    "run_deleted": "Deleted a run",
    "invitation_created": "Invited someone",
    "invitation_revoked": "Withdrew an invitation",
    "member_added": "Added a member",
    "member_role_changed": "Changed a role",
    "member_removed": "Removed a member",
    "password_reset": "Reset a password",
    "client_created": "Created a client",
    "client_rotated": "Rotated a client's secret",
    "client_revoked": "Revoked a client",
    "app_connected": "Connected an app",
    "app_disconnected": "Disconnected an app",
    "token_created": "Created a token",
    "token_revoked": "Revoked a token",
    "organization_created": "Created the organization",
    "organization_changed": "Changed a setting",
    "entitlement_changed": "Changed the entitlement",
}


@page
async def audit_log(request: Request) -> Response:
    action, token = request.query_params.get("action", ""), request.query_params.get("page")
    listed = await call(request, "audit_list", action=action, page_token=token)
    return render(request, "admin/audit.html", listed=listed, actions=ACTIONS, action=action)
