"""Finds PostgreSQL's server programs on this machine, or installs conda-forge's build of them."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from ax_evals.errors import FailedPrecondition
from ax_evals.server.core.db.migrate import OLDEST_MAJOR

INSTALLED_MAJOR = 17
USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)


def server_binaries(major: int | None = None) -> Path:
    """The directory of `postgres` and `initdb`: of that major version if one is given, else of any supported one."""
    wanted = f"PostgreSQL {major}" if major else f"PostgreSQL {OLDEST_MAJOR} or later"
    if chosen := os.environ.get("AX_POSTGRES_BIN"):
        if not _suits(Path(chosen), major):
            raise FailedPrecondition(f"AX_POSTGRES_BIN: {chosen} does not hold the server programs of {wanted}.")
        return Path(chosen).resolve()
    found = next((directory for directory in _candidates() if _suits(directory, major)), None)
    return found or _install(major or INSTALLED_MAJOR, wanted)


def _candidates() -> Iterator[Path]:
    if on_path := shutil.which("initdb"):
        yield Path(on_path).resolve().parent
    for pattern in USUAL_PLACES:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    yield from sorted((marker.parent / "bin" for marker in _install_root().glob("*/installed")), reverse=True)


def _suits(directory: Path, major: int | None) -> bool:
    if not (directory / "initdb").exists():
        return False
    try:
        # Root runs the server under another account, which must be able to reach the programs too.
        user = "nobody" if os.geteuid() == 0 else None
        banner = subprocess.check_output([directory / "postgres", "--version"], text=True, user=user, cwd="/")
    except (OSError, subprocess.CalledProcessError):
        return False
    version = re.search(r"\(PostgreSQL\) (\d+)", banner)
    return version is not None and (int(version[1]) == major if major else int(version[1]) >= OLDEST_MAJOR)


def _install_root() -> Path:
    return Path("/opt/ax-evals-postgres") if os.geteuid() == 0 else user_data_path("ax-evals-postgres")


def install_from_conda_forge(package: str, prefix: Path) -> Path:
    """Installs a package under `prefix`, unless that has been done, and returns the directory of its programs."""
    import rattler

    async def fetch() -> None:
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)

    with FileLock(f"{prefix}.lock"):
        if not (prefix / "installed").exists():
            print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
            asyncio.run(fetch())
            (prefix / "installed").touch()
    return prefix / "bin"


def _install(major: int, wanted: str) -> Path:
    umask = os.umask(0o022)  # root's copy is run by another account
    try:
        return install_from_conda_forge(f"postgresql {major}.*", _install_root() / str(major))
    except ImportError:
        raise FailedPrecondition(
            f"The embedded database needs the server programs of {wanted}, and this machine has none. Install them, "
            "or install ax-evals with its `postgres` extra, which fetches them, or set AX_DATABASE_URL."
        ) from None
    except Exception as error:  # rattler's errors share no base class
        raise FailedPrecondition(
            f"Could not install PostgreSQL {major} from conda-forge ({error}). Install it, or set AX_DATABASE_URL."
        ) from error
    finally:
        os.umask(umask)
