"""Nothing that the product offers goes untimed."""

from ax_evals.server.registry import operations
from bench.everything import commands, pages
from bench.everything.operations import NOT_CALLED, OPERATIONS


def missing_entries() -> list[str]:
    called = {label.partition(",")[0] for label in OPERATIONS} | set(NOT_CALLED)
    run = {*commands.COMMANDS, *commands.NOT_RUN}
    fetched = {*map(pages.route_of, pages.PAGES), *pages.NOT_FETCHED}
    return [
        *(f"bench/everything/operations.py lacks {name}" for name in operations() if name not in called),
        *(f"bench/everything/commands.py lacks ax {name}" for name in commands.declared() if name not in run),
        *(f"bench/everything/pages.py lacks {path}" for path in pages.declared() if path not in fetched),
    ]
