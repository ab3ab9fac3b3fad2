"""The speed targets that are not ratios to Phoenix. Each function yields measured lines."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import json

from bench import data
from bench.everything import commands, pages
from bench.everything.operations import CASE_PAGES, call_of, rounds_of
from bench.everything.site import Site, edited
from bench.everything.world import World
from bench.goals import Line, growth, ratio, seconds_of
from bench.hosts import floor_call, floor_host
from bench.measure import Budget, Timing, measure, measure_in_turns, resident_mib
from bench.report import duration, number
from bench.wire import expect
from tests.support.processes import query

SINGLE_READS = ("eval_get", "dataset_get", "dataset_case_get", "dataset_version_get", "eval_run_get", "eval_result_get")
PAGE_READS = ("dataset_cases", "dataset_version_cases", "eval_results", "eval_runs", "eval_trend")
FLAT_READS = (*CASE_PAGES, "dataset_get", "eval_run_get", "eval_trend")
FLAT_MEMORY = 1.25
_SHORT_CASE_BYTES = 250
_LABELS = 200


def _flat(world: World, state: str) -> Iterator[Line]:
    sites = world.site("large"), world.site("small")
    for label in FLAT_READS:
        calls = [call_of(label, site, "MCP") for site in sites]
        large, small = measure_in_turns(world.host.meter, calls, world.seconds)
        yield ratio(f"`{label}` at {sites[0].shape.cases:,} against 1,000, {state}", large.p50, small.p50, 1.3)


def flat_before_analyze(world: World) -> Iterator[Line]:
    world.site("small"), world.site("large")
    expect(query(world.host.database_url, "select from pg_stats where schemaname = 'ax'"), [], "the statistics")
    yield from _flat(world, "before `ANALYZE`")


def flat_after_analyze(world: World) -> Iterator[Line]:
    world.site("small"), world.site("large")
    world.host.settle()
    yield from _flat(world, "after `ANALYZE`")


def near_the_floor(world: World) -> Iterator[Line]:
    site = world.site("small")
    with floor_host() as floor:
        nothing = floor_call(floor)
        for labels, limit in ((SINGLE_READS, 2.6), (PAGE_READS, 4.4)):
            for label in labels:
                read, least = measure_in_turns(world.host.meter, [call_of(label, site, "MCP"), nothing], world.seconds)
                yield ratio(f"`{label}` against the tool that does nothing", read.p50, least.p50, limit)


def linear(world: World) -> Iterator[Line]:
    large, tenth = world.site("large"), world.site("tenth")
    for label in ("dataset_cases_export", "eval_compare", "dataset_check", "dataset_cases_import"):
        # A comparison is remembered, so only the first shows its cost.
        budget = Budget(0 if label == "eval_compare" else 4 * world.seconds, least=1, warm_up=0)
        times = [measure(world.host.meter, rounds_of(label, site, "HTTP"), budget).p50 for site in (large, tenth)]
        yield growth(f"`{label}`", large.shape.cases, *times)


def republish(world: World) -> Iterator[Line]:
    site = world.site("large")

    def stored() -> int:
        tables = "pg_class where relnamespace = 'ax'::regnamespace and relkind = 'r'"
        return int(query(world.host.database_url, f"select sum(pg_total_relation_size(oid)) from {tables}")[0][0])

    empty, there = stored(), site.new_dataset(filled=True)
    first, published = seconds_of(lambda: there.call("dataset_publish", values={"version": 1})), stored()
    there.call("dataset_cases_import", lines=data.json_lines(edited(site.cases)), overwrite=True)
    second, added = seconds_of(lambda: there.call("dataset_publish", values={"version": 2})), stored() - published
    yield ratio(f"Publishing {site.shape.cases:,} after changing 1%, against the first time", second, first, 0.25)
    sizes = f"{number(added / 2**20)} MiB on {number((published - empty) / 2**20)} MiB"
    yield Line("Storage that those changes and that publish add", sizes, 100 * added / (published - empty), 3, "%")


def beside_an_import(world: World) -> Iterator[Line]:
    site = world.site("large")
    reads = [call_of(label, world.neighbour, "MCP") for label in ("dataset_get", "dataset_version_cases")]

    def read_until(done: Callable[[], bool]) -> Timing:
        timing = Timing()
        while not timing.latencies or not done():
            for read in reads:
                read.check(timing.time(read))
                time.sleep(0.005)  # As agents do, it leaves the server time for other work.
        return timing

    until = time.monotonic() + 8 * world.seconds
    idle, importing = read_until(lambda: time.monotonic() > until), call_of("dataset_cases_import", site, "HTTP")
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(importing.send)
        busy = read_until(reply.done)
    importing.check(reply.result())
    yield ratio(f"Another organization's p95 during an import of {site.shape.cases:,}", busy.p95, idle.p95, 5)


def next_to_review(world: World) -> Iterator[Line]:
    """From sending a label to having the next result's page. A browser then has to draw it."""
    site = world.site("large")
    timing = measure(world.host.meter, pages.review_steps(site), Budget.exactly(_LABELS)._replace(warm_up=3))
    what = f"The review page's next result on a run of {site.shape.cases:,}, p95 of {_LABELS} labels"
    yield Line(what, f"p50 {duration(timing.p50)}, p95 {duration(timing.p95)}", 1000 * timing.p95, 100, " ms")


def help_starts(world: World) -> Iterator[Line]:
    timing = measure(world.host.meter, commands.rounds_of("--help", world.neighbour), Budget(0, least=9, warm_up=1))
    yield Line("`ax --help`", duration(timing.p50), timing.p50, 0.3, " s")


def million(world: World) -> Iterator[Line]:
    """Ten times the large size, by the `ax` command, each size on a newly started server."""
    site, cases = world.neighbour, 10 * world.shapes["large"].cases
    (times, peak), (tenth_times, tenth_peak) = (_import_publish_pull(site, size) for size in (cases, cases // 10))
    for name, seconds in times.items():
        yield growth(f"`ax datasets {name}` of short cases", cases, seconds, tenth_times[name])
    figures = f"{number(peak)} MiB against {number(tenth_peak)} MiB"
    yield Line(
        f"The server's peak memory at {cases:,} against {cases // 10:,}", figures, peak / tenth_peak, FLAT_MEMORY
    )


def _import_publish_pull(site: Site, cases: int) -> tuple[dict[str, float], float]:
    site.host.stop()
    site.host.start()
    dataset = ("--dataset", site.new_dataset().ids["dataset_id"])
    with TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "cases.jsonl").open("wb") as file:
            file.writelines(json.encode(case) + b"\n" for case in data.cases(cases, _SHORT_CASE_BYTES))
        steps = {"import": ("cases.jsonl", *dataset), "publish": dataset, "pull": (*dataset, "--reveal")}
        times = {
            step: seconds_of(partial(commands.run, site, folder, ("datasets", step, *words)))
            for step, words in steps.items()
        }
        (pin,) = json.decode((folder / "ax.lock").read_bytes())["datasets"].values()
    expect(sum(pin["case_counts"].values()), cases, "the number of cases pulled")
    return times, resident_mib(site.host.pid, "VmHWM")


# The first must run before anything analyzes the tables.
TARGETS = (
    flat_before_analyze,
    flat_after_analyze,
    near_the_floor,
    help_starts,
    linear,
    republish,
    beside_an_import,
    next_to_review,
)
