"""Every operation, found by importing the modules of each subject."""

from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from ax_evals.server import analysis, catalog, datasets, heldout, identity, review, runs
from ax_evals.server.core.operation import DECLARED, Operation

_SUBJECTS = (identity, catalog, heldout, datasets, runs, analysis, review)


@cache
def operations() -> dict[str, Operation]:
    for subject in _SUBJECTS:
        for module in walk_packages(subject.__path__, f"{subject.__name__}."):
            import_module(module.name)
    return dict(sorted(DECLARED.items()))


def tools() -> list[Operation]:
    return [operation for operation in operations().values() if operation.tool]
