"""The two distributions. An editable install reads the checkout, so only a built wheel shows a file left out."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from importlib.metadata import distribution, version
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.hosting import ROOT

CLIENT = "deploy/client"


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())


def build(source, folder):
    script = f"import {project(folder)['build-system']['build-backend']} as backend; backend.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", script], cwd=source / folder, check=True, capture_output=True)
    return next((source / folder).glob("dist/*.whl"))


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def files_under(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {file.relative_to(folder.parent).as_posix() for file in files}


def needed_by(requirements, extras=()):
    """The installed distributions that these requirements bring in, by name."""
    found = {}
    for wanted in map(Requirement, requirements or ()):
        if not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            package = distribution(wanted.name)
            found |= {package.name.lower(): package} | needed_by(package.requires, wanted.extras)
    return found


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for folder in ("app", "sql", CLIENT):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("*.egg-info", "dist"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    return source


@pytest.fixture(scope="module")
def client_wheel(source):
    return build(source, CLIENT)


@pytest.fixture(scope="module")
def client_python(client_wheel, tmp_path_factory):
    """Runs Python in a new environment that holds the client's wheel and its dependencies, and nothing else."""
    home = tmp_path_factory.mktemp("client")
    venv.create(home, symlinks=True)
    [site] = home.glob("lib/*/site-packages")
    shutil.unpack_archive(client_wheel, site, "zip")
    # Linked from the tests' own environment, so that no registry is needed.
    for package in needed_by(project(CLIENT)["project"]["dependencies"]).values():
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(Path(package.locate_file(top)))

    def run(*arguments, status=0, **variables):
        environment = {"PATH": os.environ["PATH"], "AX_CONFIG_DIR": str(home / "config"), **variables}
        command = [home / "bin/python", *arguments]
        done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def test_the_wheel_holds_every_file_of_the_package(source):
    wanted = files_under(source / "app/ax_evals") | {f"ax_evals/{file}" for file in files_under(source / "sql")}
    assert files_in(build(source, ".")) == wanted


def test_the_clients_wheel_holds_everything_but_the_server(source, client_wheel):
    wanted = {file for file in files_under(source / "app/ax_evals") if not file.startswith("ax_evals/server/")}
    assert files_in(client_wheel) == wanted


def test_the_client_asks_for_what_the_whole_does_without_the_servers_libraries():
    client, whole = project(CLIENT)["project"], project(".")["project"]
    assert set(client["dependencies"]) <= set(whole["dependencies"])
    assert (client["requires-python"], client["scripts"]) == (whole["requires-python"], whole["scripts"])
    packages = {"ax-evals-client", *needed_by(client["dependencies"])}
    assert len(packages) <= 25
    assert not packages & {"asyncpg", "authlib", "mcp", "numpy", "pydantic", "scipy", "starlette", "uvicorn"}


def test_the_client_alone_has_every_library_that_it_imports(client_python, client_wheel):
    files = {file for file in files_in(client_wheel) if file.endswith(".py") and "__" not in file}
    modules = {file.removesuffix(".py").replace("/", ".") for file in files} - {"ax_evals.cli.admin"}
    client_python("-c", f"import {', '.join(modules)}")


def test_the_client_alone_describes_itself(client_python):
    assert client_python("-m", "ax_evals.cli", "--version").strip() == version("ax-evals")
    assert "datasets" in client_python("-m", "ax_evals.cli", "--help")
    assert "--reveal" in client_python("-m", "ax_evals.cli", "completion", "bash")


@pytest.mark.parametrize("command", ["serve --port 0", "serve --help", "migrate", "admin org-create acme"])
def test_the_client_alone_says_what_the_servers_commands_need(client_python, command):
    assert "Install ax-evals" in client_python("-m", "ax_evals.cli", *command.split(), status=2)


def test_the_client_alone_imports_and_publishes(client_python, api, tmp_path):
    api.record("agent_create", values={"name": "bot"})
    api.record("eval_create", agent_id="bot", values={"name": "quality"})
    api.record("dataset_create", agent_id="bot", eval_id="quality", values={"name": "sums"})
    (tmp_path / "sums.yaml").write_text("- {input: 1+1, expected: 2, split: train}\n")
    command = ("datasets", "import", tmp_path / "sums.yaml", "--dataset", "sums", "--publish")
    variables = {"AX_URL": api.url, "AX_TOKEN": api.token, "AX_AGENT": "bot", "AX_EVAL": "quality"}
    assert "Published version 1 (1 train" in client_python("-m", "ax_evals.cli", *command, **variables)
