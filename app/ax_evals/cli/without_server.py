"""What `ax serve`, `migrate` and `admin` do when only ax-evals-client is installed."""

from importlib.util import find_spec
from typing import Annotated

from cyclopts import Parameter

from ax_evals.errors import FailedPrecondition


def server_is_installed() -> bool:
    # An uninstall can leave an empty folder behind, which Python finds as a package with no origin.
    found = find_spec("ax_evals.server")
    return found is not None and found.origin is not None


def say_what_to_install(*arguments: Annotated[str, Parameter(allow_leading_hyphen=True, show=False)]) -> None:
    raise FailedPrecondition(
        "This command needs the server, which ax-evals-client leaves out. Install ax-evals in an environment of its "
        "own: run `pip install .` in a checkout, or give pip the repository's git URL without #subdirectory."
    )
