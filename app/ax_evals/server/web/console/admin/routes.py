from starlette.routing import Route

from ax_evals.server.web.console.admin import audit, members, oauth_clients

routes = [
    Route("/admin/members", members.members),
    Route("/admin/members/role", members.change_role, methods=["POST"]),
    Route("/admin/members/remove", members.remove, methods=["POST"]),
    Route("/admin/members/invite", members.invite, methods=["POST"]),
    Route("/admin/members/withdraw", members.withdraw_invitation, methods=["POST"]),
    Route("/admin/members/clients", members.restrict_clients, methods=["POST"]),
    Route("/admin/audit", audit.audit_log),
    *oauth_clients.routes,
]
