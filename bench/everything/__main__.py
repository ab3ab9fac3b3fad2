"""`python -m bench.everything`: every operation, command and console page, and the targets for them."""

import re
import resource
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Annotated, Literal

import cyclopts
from cyclopts import Parameter
from cyclopts.validators import Number

from ax_evals.cli.options import Flag
from bench.everything import commands, operations, pages, targets
from bench.everything.coverage import missing_entries
from bench.everything.site import Site
from bench.everything.world import World
from bench.goals import print_lines
from bench.hosts import ax_host, own_cluster
from bench.measure import Budget, Call, Timing, measure
from bench.profiles import profiled
from bench.report import duration, number, print_machine, print_table, progress

Size = Literal["small", "large", "wide"]
Kind = Literal["operation", "page", "command"]
_TITLES: dict[Kind, tuple[str, str]] = {
    "operation": ("Operations", "server + PostgreSQL"),
    "page": ("Console pages", "server + PostgreSQL"),
    "command": ("Commands", "`ax` + service"),
}


@dataclass(frozen=True)
class Job:
    kind: Kind
    label: str
    rounds: Callable[[Site], Iterable[Iterable[Call]]]
    sized: bool
    slow: bool
    writes: bool = False
    transport: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind} {self.label} {self.transport}".strip()


def _jobs() -> Iterator[Job]:
    for label, entry in operations.OPERATIONS.items():
        operation = operations.operation_of(label)
        sized = "eval_id" in operation.arguments.model_fields
        for transport in operations.transports(label):
            rounds = partial(operations.rounds_of, label, transport=transport)
            yield Job("operation", label, rounds, sized, entry.grows, operation.writes, transport)
    for label, page in pages.PAGES.items():
        yield Job("page", label, partial(_fetches, label), pages.is_sized(label), page.grows)
    for label, command in commands.COMMANDS.items():
        yield Job("command", f"ax {label}", partial(commands.rounds_of, label), command.sized, slow=True)


def _fetches(label: str, site: Site) -> list[Iterable[Call]]:
    return [repeat(pages.call_of(label, site))]


def everything(
    *patterns: str,
    size: tuple[Size, ...] = ("small", "large", "wide"),
    cases: Annotated[int, Parameter(validator=Number(gte=1000))] = 100_000,
    runs: Annotated[int, Parameter(validator=Number(gte=0))] = 1000,
    organizations: Annotated[int, Parameter(validator=Number(gte=1))] = 200,
    seconds: float = 0.2,
    million: Flag = False,
    profile: Flag = False,
) -> None:
    """Time every operation, console page and command, measure the targets, and print Markdown tables.

    Parameters
    ----------
    patterns
        Regular expressions that choose among names such as "operation eval_compare MCP", "page RUN/failures",
        "command ax runs import" and "target republish". By default, all.
    size
        Small is 1,000 cases of 1 KB, large is --cases of them, and wide is a hundredth as many of 50 KB.
        May be repeated. A target seeds the sizes that it needs.
    cases
        The number of cases at the large size.
    runs
        The number of runs in each eval.
    organizations
        The number of other organizations in the database.
    seconds
        How long each call is repeated.
    million
        Only import, publish and pull ten times --cases short cases.
    profile
        Write the server's stacks for each line under .tools/profiles. Needs py-spy, and slows the calls.
    """
    if missing := missing_entries():
        raise SystemExit("\n".join(missing))

    def chosen(name: str) -> bool:
        return not patterns or any(re.search(pattern, name) for pattern in patterns)

    jobs = [] if million else [job for job in _jobs() if chosen(job.name)]
    aims = [targets.million] if million else [aim for aim in targets.TARGETS if chosen(f"target {aim.__name__}")]
    if not jobs and not aims:
        raise SystemExit("Nothing matches. `--help` shows what the names look like.")

    print_machine()
    # Without autovacuum, statistics appear only when the benchmark asks for them.
    with own_cluster(autovacuum="off") as cluster, ax_host(cluster) as host:
        world = World(host, cases, runs, organizations, seconds)
        lines = []
        for aim in aims:
            with profiled(host, aim.__name__, enabled=profile):
                for line in aim(world):
                    progress(f"{line.what}: {line.figures}")
                    lines.append(line)
        print_lines("Targets", lines)
        if jobs:
            _print_timings(world, size, _time(world, size, jobs, profile=profile))


def _time(world: World, sizes: tuple[Size, ...], jobs: list[Job], *, profile: bool) -> dict[Job, dict[Size, Timing]]:
    def client_and_service() -> tuple[float, float]:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return children.ru_utime + children.ru_stime, sum(world.host.meter())

    sites = {size: world.site(size) for size in (sizes if any(job.sized for job in jobs) else sizes[:1])}
    world.host.settle()
    timings: dict[Job, dict[Size, Timing]] = {job: {} for job in jobs}
    # Writes go last, so that reads find the data as it was seeded.
    for job in sorted(jobs, key=lambda job: job.writes):
        meter = client_and_service if job.kind == "command" else world.host.meter
        for size in sizes if job.sized else sizes[:1]:
            budget = Budget(world.seconds, most=500)
            if job.slow:
                budget = budget._replace(least=1, warm_up=int(size == "small" and job.kind != "command"))
            with profiled(world.host, f"{job.name} {size}", enabled=profile):
                timings[job][size] = measure(meter, job.rounds(sites[size]), budget)
        progress(f"{job.name}: {', '.join(duration(timing.p50) for timing in timings[job].values())}")
    return timings


def _cells(timing: Timing | None) -> list[str]:
    if timing is None:
        return ["", "", ""]
    p50, p95, *cpu = (
        number(max(1000 * t, 0)) for t in (timing.p50, timing.p95, timing.server_cpu, timing.database_cpu)
    )
    return [p50, p95 if len(timing.latencies) >= 20 else "", " + ".join(cpu)]


def _print_timings(world: World, sizes: tuple[Size, ...], timings: dict[Job, dict[Size, Timing]]) -> None:
    for kind, (title, cpu) in _TITLES.items():
        rows = (
            [f"`{job.label}` {job.transport}".strip(), *(cell for size in sizes for cell in _cells(found.get(size)))]
            for job, found in timings.items()
            if job.kind == kind
        )
        columns = (name for size in sizes for name in (f"{world.shapes[size]}: p50", "p95", "CPU"))
        print_table(f"{title}, in milliseconds (CPU is {cpu})", [kind.capitalize(), *columns], rows)


if __name__ == "__main__":
    cyclopts.run(everything)
