"""Fills the demo organization through the ordinary operations. Each step is skipped if an earlier start took it."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from secrets import token_urlsafe

import structlog

from ax_evals.errors import AlreadyExists, Unauthenticated
from ax_evals.server.core.access import Scope
from ax_evals.server.core.db.pool import Database
from ax_evals.server.core.operation import Payload
from ax_evals.server.core.service import Service
from ax_evals.server.demo.bot import RELEASES, Release
from ax_evals.server.demo.cases import NEW_CASES, NOTES, cases_of
from ax_evals.server.demo.grading import GRADERS, score_cases
from ax_evals.server.identity import operator
from ax_evals.server.identity.passwords import hash_password
from ax_evals.server.identity.scopes import EVERYDAY
from ax_evals.server.identity.tokens import authenticate
from ax_evals.server.registry import operations
from ax_evals.server.settings import Settings

ORGANIZATION, EMAIL = "demo", "demo@example.com"
AGENT, EVAL, DATASET = "support-bot", "resolution", "tickets"

_WELCOME = """
The demo is ready: agent {agent}, eval {eval}, dataset {dataset}.

  MCP URL   {url}/mcp
  Token     {token}

That token is for an agent. It sees the test split's totals, and never a test case.
Connect Claude Code (any other MCP client takes the same URL and header):

  claude mcp add --transport http ax-evals {url}/mcp --header "Authorization: Bearer {token}"

Then ask: "Did the latest {agent} run regress? Find the cause."
To let an agent reveal, add it without the header, sign in, and choose "Allow reveals".

This one is for your own terminal. It can reveal test cases, so keep it from agents:

  export AX_TOKEN={own_token}

  Console   {url}/
  Email     {email}
  Password  {password}
"""

Calls = Callable[..., Awaitable[Payload]]


async def seed_demo(settings: Settings) -> str:
    """Returns the text to print. Every start gives a new password and two further tokens."""
    # A line for each seeding call would bury that text. The server sets up its own logs afterwards.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    password = token_urlsafe(12)
    async with Database.open(settings) as database:
        blind_token, own_token = await _sign_up(database, password)
        caller = await authenticate(database, own_token)
        if caller is None:
            raise Unauthenticated("The demo's token was revoked as soon as it was issued. Start again.")
        await _fill(partial(Service(database, settings, operations()).call, caller))
    return _WELCOME.format(
        url=settings.public_url,
        token=blind_token,
        own_token=own_token,
        email=EMAIL,
        password=password,
        agent=AGENT,
        eval=EVAL,
        dataset=DATASET,
    )


async def _sign_up(database: Database, password: str) -> tuple[str, str]:
    """Returns a blind token, and one that may reveal."""
    async with database.transaction("none") as session:
        org_id = await session.value("demo_organization", name=ORGANIZATION, email=EMAIL)
        org_id = org_id or await operator.create_organization(session, ORGANIZATION)
        user_id = await operator.add_user(session, org_id, EMAIL, "admin")
        # Not a reset, which would revoke the token that an MCP client was given at an earlier start.
        await session.execute("password_set", user_id=user_id, hash=await hash_password(password))
        issue = partial(operator.create_token, session, org_id, user_id)
        return await issue(EVERYDAY), await issue([*EVERYDAY, Scope.REVEAL])


async def _fill(call: Calls) -> None:
    in_agent = partial(call, agent_id=AGENT)
    in_eval = partial(in_agent, eval_id=EVAL)
    in_dataset = partial(in_eval, dataset_id=DATASET)
    for create, values in (
        (partial(call, "agent_create"), {"name": AGENT, "description": "Answers the customers of an outdoor shop."}),
        (
            partial(in_agent, "eval_create"),
            {"name": EVAL, "description": "Does the bot settle a request in one reply?", "graders": GRADERS},
        ),
        (partial(in_eval, "dataset_create"), {"name": DATASET, "description": "Customers' first messages."}),
    ):
        with suppress(AlreadyExists):
            await create(values=values)

    for release in RELEASES:
        version = release.dataset_version
        if ((await in_dataset("dataset_get"))["record"]["latest_version"] or 0) < version:
            await in_dataset("dataset_cases_upsert", cases=NEW_CASES[version], overwrite=True)
            await in_dataset("dataset_publish", values={"version": version, "notes": NOTES[version]})
        await _score(in_eval, release)


async def _score(in_eval: Calls, release: Release) -> None:
    metadata = {"branch": release.branch, "change": release.change}
    values = {"version": release.dataset_version, "name": release.name, "metadata": metadata}
    run = (await in_eval("eval_run_create", dataset_id=DATASET, values=values))["record"]
    if run["status"] != "running":
        return
    if not (await in_eval("eval_results", run_id=run["id"], page_size=1))["rows"]:
        results = score_cases(release.bot, cases_of(release.dataset_version))
        await in_eval("eval_results_record", run_id=run["id"], results=results)
    await in_eval("eval_run_finish", run_id=run["id"])
