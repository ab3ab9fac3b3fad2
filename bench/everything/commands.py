"""How each `ax` command is run: as a process, from its start to its exit."""

import json
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cyclopts import App

from ax_evals.cli.main import app
from bench.caller import new_organizations
from bench.data import json_lines
from bench.everything.operations import a_client
from bench.everything.site import ORGANIZATION, VERSION, Site, unique
from bench.measure import Call
from bench.wire import WrongAnswer
from tests.support.processes import AX, environment

Words = Sequence[object]
_DATASET = ("--dataset", "cases")


@dataclass(frozen=True)
class Command:
    """`arguments` follow the command's name, and may set things up in the folder that it will run in."""

    arguments: Callable[[Site, Path], Words] = lambda *_: ()
    # Whether its work depends on the data, so that it is run at every size.
    sized: bool = False
    prints: str = ""


def _given(*words: object) -> Callable[[Site, Path], Words]:
    return lambda *_: words


def run(site: Site, folder: Path, words: Words) -> subprocess.CompletedProcess[str]:
    ids = site.caller.ids
    variables = {
        "AX_URL": site.host.url,
        "AX_AGENT": ids["agent_id"],
        "AX_EVAL": ids["eval_id"],
        "AX_CONFIG_DIR": folder,
    }
    if words[0] not in ("login", "logout"):
        variables["AX_TOKEN"] = site.caller.token
    command = [AX, *map(str, words)]
    with subprocess.Popen(
        command,
        env=environment(site.host.process.env | variables),
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        if words[0] == "login":
            _consent(site, process)
        out, err = process.communicate()
    if process.returncode:
        raise WrongAnswer(f"{' '.join(command)} exited with {process.returncode}: {err[-1000:]}")
    return subprocess.CompletedProcess(command, 0, out, err)


def _consent(site: Site, login: subprocess.Popen[str]) -> None:
    address = next(line.strip() for line in login.stderr or () if line.startswith(site.host.url))
    site.person.open(site.person.submit(site.person.open(address)).headers["location"])


def _after(before: Words, *words: object) -> Callable[[Site, Path], Words]:
    def arguments(site: Site, folder: Path) -> Words:
        run(site, folder, before)
        return words

    return arguments


def _import_cases(site: Site, folder: Path) -> Words:
    (folder / "cases.jsonl").write_bytes(site.lines)
    return "cases.jsonl", "--dataset", site.new_dataset().ids["dataset_id"]


def _import_run(site: Site, folder: Path) -> Words:
    (folder / "run.jsonl").write_bytes(json_lines(site.results(site.shape.cases)))
    return "run.jsonl", *_DATASET, "--version", VERSION, "--name", unique("imported")


def _publish_edits(site: Site, _: Path) -> Words:
    site.edit()
    return _DATASET


def _a_member(site: Site, _: Path) -> Words:
    return site.new_member()[0], "--org", ORGANIZATION


def _named(prefix: str) -> Callable[[Site, Path], Words]:
    return lambda *_: [unique(prefix)]


def _something_new(kind: str, verb: str, site: Site, _: Path) -> tuple[str, str]:
    if kind == "run":
        made = site.new_run(0).ids["run_id"]
    else:
        made = site.caller.record(f"{kind}_create", values={"name": unique(kind)})["id"]
    return made, unique(kind) if verb == "rename" else "--yes"


def _an_export(site: Site, folder: Path) -> Words:
    """Cut down to this site's agent, under a new name."""
    run(site, folder, ("export", name := unique("export"), "--reveal"))
    index = json.loads((path := folder / name / "export.json").read_bytes())
    index["agents"] = [agent for agent in index["agents"] if agent["record"]["id"] == site.caller.ids["agent_id"]]
    index["agents"][0]["record"]["name"] = name
    path.write_text(json.dumps(index))
    return name, "--reveal"


def _new_organization(site: Site, _: Path) -> tuple[str, str]:
    new_organizations(site.host, name := unique("leaving"))
    return name, "--yes"


_PULL = (*_DATASET, "--version", VERSION, "--reveal")

# Those that only read come first.
COMMANDS = {
    "--help": Command(prints="datasets"),
    "completion": Command(_given("bash")),
    "whoami": Command(prints=ORGANIZATION),
    "agents list": Command(prints="support"),
    "evals list": Command(),
    "datasets list": Command(sized=True, prints="cases"),
    "datasets pull": Command(_given(*_PULL), sized=True),
    "datasets verify": Command(_after(("datasets", "pull", *_PULL)), sized=True),
    "datasets diff": Command(_given(*_DATASET, "--from", 1, "--to", VERSION), sized=True, prints="changed"),
    "datasets check": Command(_given(*_DATASET), sized=True),
    "runs list": Command(sized=True, prints="candidate"),
    "runs show": Command(_given("candidate"), sized=True, prints="grounded"),
    "runs compare": Command(_given("base", "candidate"), sized=True),
    "runs rank": Command(sized=True, prints="candidate"),
    "runs agreement": Command(_given("candidate"), sized=True),
    "runs export": Command(_given("candidate"), sized=True, prints="case_key"),
    "export": Command(lambda *_: [unique("export")], prints="Exported"),
    "clients list": Command(),
    "agents create": Command(_named("agent")),
    "evals create": Command(_named("eval")),
    "evals grader": Command(_given("grounded")),
    "datasets create": Command(_named("dataset")),
    "datasets limit": Command(_given("none", *_DATASET), prints="Any number"),
    "datasets import": Command(_import_cases, sized=True),
    "datasets reveal": Command(_given(*_DATASET, "--version", VERSION)),
    "datasets publish": Command(_publish_edits, sized=True, prints="sha256:"),
    "datasets restore": Command(
        lambda site, _: ("--dataset", site.edited_dataset().ids["dataset_id"], "--yes"), sized=True, prints="Restored"
    ),
    "run": Command(
        _given("--task", "builtins:repr", "--grader", "exact", *_DATASET, "--version", VERSION),
        sized=True,
        prints="completed",
    ),
    "runs import": Command(_import_run, sized=True),
    "import": Command(_an_export, prints="Imported"),
    **{
        f"{kind}s {verb}": Command(partial(_something_new, kind, verb))
        for kind in ("agent", "eval", "dataset", "run")
        for verb in ("rename", "delete")
    },
    "datasets erase": Command(
        lambda site, _: (
            site.keys[0],
            "--dataset",
            site.new_dataset(filled=True).ids["dataset_id"],
            "--reason",
            "Asked",
        ),
        sized=True,
    ),
    "clients create": Command(_named("client")),
    "clients rotate": Command(lambda site, _: [a_client(site)["client_id"]]),
    "clients revoke": Command(lambda site, _: [a_client(site)["client_id"]]),
    "login": Command(_given("--no-browser"), prints=ORGANIZATION),
    "logout": Command(_after(("login", "--no-browser")), prints="Signed out"),
    "migrate": Command(prints="up to date"),
    "admin org-create": Command(_named("organization")),
    "admin org-delete": Command(_new_organization),
    "admin user-delete": Command(lambda site, _: (site.new_member()[0], "--yes")),
    "admin org-set": Command(_given(ORGANIZATION, "--agent-evals")),
    "admin user-add": Command(lambda *_: (f"{unique('added')}@example.com", "--org", ORGANIZATION)),
    "admin user-remove": Command(_a_member),
    "admin password-reset": Command(_a_member),
    "admin token-create": Command(_a_member),
}
NOT_RUN = {"serve": "It does not exit. Its start is timed by `python -m bench start`."}


def declared(parent: App = app) -> Iterator[str]:
    for name in parent:
        if not name.startswith("-"):
            yield from [f"{name} {child}" for child in declared(parent[name])] or [name]


def rounds_of(label: str, site: Site) -> Iterator[list[Call]]:
    command = COMMANDS[label]

    def check(ended: subprocess.CompletedProcess[str]) -> None:
        if command.prints not in ended.stdout:
            raise WrongAnswer(f"ax {label} printed {ended.stdout:.500}")

    while True:
        with TemporaryDirectory() as folder:
            words = [*label.split(), *command.arguments(site, Path(folder))]
            yield [Call(partial(run, site, Path(folder), words), check)]
