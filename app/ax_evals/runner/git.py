"""Which code is being scored."""

import os
import subprocess
from typing import Any

# CI systems check out a commit and no branch, and name the branch in one of these.
_BRANCH_VARIABLES = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME")


def git_metadata() -> dict[str, Any]:
    """Of the working directory's repository. Empty if there is none, or no git."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch"]
    # Python writes these while it imports the task.
    paths = ["--", ":/", ":(top,exclude,glob)**/__pycache__/**"]
    try:
        status = subprocess.run([*command, *paths], capture_output=True, stdin=subprocess.DEVNULL, check=True)
    except (OSError, subprocess.CalledProcessError):
        return {}
    lines = status.stdout.decode(errors="replace").splitlines()
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    commit, branch = headers["branch.oid"], headers["branch.head"]
    if branch == "(detached)":
        branch = next(filter(None, map(os.environ.get, _BRANCH_VARIABLES)), "")
    found = {
        "git_commit": "" if commit == "(initial)" else commit,
        "git_branch": branch,
        "git_dirty": any(not line.startswith("# ") for line in lines),
    }
    return {name: value for name, value in found.items() if value != ""}
