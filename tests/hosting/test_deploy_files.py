"""The deployment files and the manual, held to their schemas and to the code."""

import re
import tomllib

import pytest
import yaml
from kubernetes_validate import validate
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import ax_evals.server.app  # noqa: F401 (defines every group of settings)
from ax_evals.server.settings import GIB, MIB, Environment, Settings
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
    for each in yaml.safe_load_all((KUBERNETES / manifest).read_text()):
        assert validate(each, "1.37", strict=True)


@pytest.mark.parametrize("file", ["requirements.txt", "requirements-dev.txt"])
def test_every_dependency_is_pinned_within_its_range(file):
    pins = re.findall(r"^([\w-]+)==(\S+)", (ROOT / file).read_text(), re.MULTILINE)
    for wanted in map(Requirement, PROJECT["project"]["dependencies"]):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions, f"{wanted} is not pinned: run `make requirements`"
        assert all(version in wanted.specifier for version in versions)


def resource(manifest, kind):
    return next(each for each in yaml.safe_load_all((KUBERNETES / manifest).read_text()) if each["kind"] == kind)


def default(setting):
    return Settings.model_fields[setting].default


def test_a_replica_has_the_memory_and_disk_that_the_manual_asks_for():
    resources = resource("deployment.yaml", "Deployment")["spec"]["template"]["spec"]["containers"][0]["resources"]
    needed = 100 * MIB + 8 * default("max_bytes_in_flight") + 2 * default("parse_memory_bytes")
    assert int(resources["limits"]["memory"].removesuffix("Mi")) * MIB > needed
    assert int(resources["requests"]["ephemeral-storage"].removesuffix("Gi")) * GIB > default("max_spool_bytes")


def test_the_ingress_lets_the_largest_and_slowest_import_through():
    given = resource("ingress.yaml", "Ingress")["metadata"]["annotations"]
    for name in ("nginx.ingress.kubernetes.io/proxy-body-size", "nginx.org/client-max-body-size"):
        assert int(given[name].removesuffix("m")) * MIB > default("max_import_bytes")
    for name in ("nginx.ingress.kubernetes.io/proxy-read-timeout", "nginx.org/proxy-read-timeout"):
        assert int(given[name].removesuffix("s")) > default("bulk_timeout") + default("parse_timeout")


@pytest.mark.parametrize(("manifest", "kind"), [("deployment.yaml", "Deployment"), ("migration.yaml", "Job")])
def test_the_databases_ca_is_mounted_where_the_manual_says(manifest, kind):
    pod, manual = resource(manifest, kind)["spec"]["template"]["spec"], (ROOT / "docs/deployment.md").read_text()
    volume = next(volume for volume in pod["volumes"] if "secret" in volume)
    path = next(each["mountPath"] for each in pod["containers"][0]["volumeMounts"] if each["name"] == volume["name"])
    assert volume["secret"]["optional"]
    assert f"secret generic {volume['secret']['secretName']} --from-file=ca.pem" in manual
    assert f"sslrootcert={path}/ca.pem" in manual
    assert f":{path}:ro" in (ROOT / "deploy/host/managed-database.yml").read_text()
