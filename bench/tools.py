"""Installs another product into an environment of its own, under .tools/."""

import shutil
import subprocess
import sys
from pathlib import Path

from bench.hosts import ROOT
from bench.report import progress


def installed(name: str, *packages: str) -> Path:
    """The environment's folder."""
    home = ROOT / ".tools" / name
    if (home / "installed").exists():
        return home
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    if uv is None:
        raise SystemExit(f"Installing {name} needs uv. `make bench` installs it.")
    progress(f"Installing {name} into {home}")
    subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, home], check=True)
    # Copies, because a file of Phoenix's is edited, and a link would carry the edit into uv's cache.
    options = ["--quiet", "--compile-bytecode", "--link-mode=copy", "--python", str(home / "bin" / "python")]
    subprocess.run([uv, "pip", "install", *options, *packages], check=True, cwd=home)
    (home / "installed").touch()
    return home
