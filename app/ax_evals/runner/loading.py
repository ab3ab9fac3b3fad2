"""Finding the function that `FILE.py:FUNCTION` or `module:FUNCTION` names."""

import importlib
import sys
from functools import reduce
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from ax_evals.errors import InvalidArgument


def split_reference(reference: str, role: str) -> tuple[str, str]:
    place, _, name = reference.rpartition(":")
    if not place or not name:
        built_in = "exact, contains, number, or " if role == "grader" else ""
        raise InvalidArgument(f"There is no {role} {reference!r}. Give {built_in}FILE.py:FUNCTION.")
    if _is_file(place) and not Path(place).is_file():
        raise InvalidArgument(f"There is no file {place}, which the {role} {reference} names.")
    return place, name


def load(reference: str, role: str) -> Any:
    place, name = split_reference(reference, role)
    sys.path.insert(0, str(Path.cwd()))
    module = _run_file(Path(place).resolve()) if _is_file(place) else importlib.import_module(place)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        defined = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise InvalidArgument(f"{place} has no {name}. It defines: {', '.join(defined) or 'nothing'}.") from None


def _is_file(place: str) -> bool:
    return place.endswith(".py") or "/" in place


def _run_file(path: Path) -> ModuleType:
    """Imports it under its own name and in its package, so that it can import its neighbours and they can import it."""
    parts = [path.stem]
    root = path.parent
    while (root / "__init__.py").is_file():
        parts.insert(0, root.name)
        root = root.parent
    sys.path[:0] = [str(root)]
    sys.path.append(str(path.parent))
    name = ".".join(parts) if len(parts) > 1 or path.stem not in sys.modules else f"_{path.stem}"
    if len(parts) > 1:
        return importlib.import_module(name)
    spec = spec_from_file_location(name, path)
    if spec is None:
        raise InvalidArgument(f"{path.name} is not a Python file. Run another program with --command.")
    module = sys.modules[name] = module_from_spec(spec)
    # Not through the import system, whose cache would miss an edit made within a second of the last.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module
