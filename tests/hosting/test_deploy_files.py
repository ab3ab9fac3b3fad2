"""The deployment files and the manual, held to their schemas and to the code."""

import re
import tomllib

import pytest
import yaml
from kubernetes_validate import validate
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import ax_evals.server.app  # noqa: F401 (defines every group of settings)
from ax_evals.server.settings import Environment
from tests.support.hosting import ROOT

SETTINGS = {f"AX_{name}".upper() for group in Environment.__subclasses__() for name in group.model_fields}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
KUBERNETES = ROOT / "deploy/kubernetes"


def test_the_manual_lists_every_setting_and_no_other():
    documented = re.findall(r"^\| `(AX_\w+)` \|", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE)
    assert set(documented) == SETTINGS | {"AX_POSTGRES_BIN"}


def test_deployment_files_set_only_real_settings():
    files = [ROOT / "docker-compose.yml", *ROOT.glob("deploy/*/*.y*ml")]
    named = {name for file in files for name in re.findall(r"AX_[A-Z_]+", file.read_text())}
    assert named - SETTINGS == {"AX_DOMAIN", "AX_UPSTREAMS", "AX_WORKERS"}


@pytest.mark.parametrize("manifest", yaml.safe_load((KUBERNETES / "kustomization.yaml").read_text())["resources"])
def test_manifests_match_the_kubernetes_schemas(manifest):
    for resource in yaml.safe_load_all((KUBERNETES / manifest).read_text()):
        assert validate(resource, "1.37", strict=True)


@pytest.mark.parametrize("file", ["requirements.txt", "requirements-dev.txt"])
def test_every_dependency_is_pinned_within_its_range(file):
    pins = re.findall(r"^([\w-]+)==(\S+)", (ROOT / file).read_text(), re.MULTILINE)
    for wanted in map(Requirement, PROJECT["project"]["dependencies"]):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions, f"{wanted} is not pinned: run `make requirements`"
        assert all(version in wanted.specifier for version in versions)
