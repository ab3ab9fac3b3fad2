"""Asking before something that cannot be undone."""

import sys
from typing import Annotated

from cyclopts import Parameter

from ax_evals.cli.options import Flag
from ax_evals.cli.output import safe, warn
from ax_evals.errors import InvalidArgument

Yes = Annotated[Flag, Parameter(name="--yes", help="Do not ask for the name again.")]


def confirm(what_goes: str, name: str, *, yes: bool) -> None:
    warn(f"{what_goes} It cannot be undone.")
    if yes:
        return
    if not sys.stdin.isatty():
        raise InvalidArgument("Nothing was changed. With no terminal to ask at, add --yes.")
    print(f"Type {safe(name)} to go on: ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip() != name.strip():
        raise InvalidArgument("That is not the name, so nothing was changed.")
