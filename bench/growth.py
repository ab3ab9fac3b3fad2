"""`python -m bench.growth`: what a long list, a long history and many runs add to the cost of a call."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple

import cyclopts
from cyclopts import Parameter
from cyclopts.validators import Number

from bench import data
from bench.caller import Caller
from bench.data import Row, json_lines
from bench.everything import commands, pages
from bench.everything.site import VERSION, Shape, Site, edited, main_agent, record_results, unique
from bench.goals import Line, growth, print_lines, ratio, seconds_of
from bench.hosts import Host, ax_host, own_cluster
from bench.measure import Call, measure_in_turns
from bench.report import duration, print_machine, progress
from bench.wire import Reply, expect

FLAT = 1.5
_SHORT_CASE_BYTES = 250
_TURNS = 5


class Bench(NamedTuple):
    host: Host
    agent: Caller
    cases: int

    def site(self, cases: int, case_bytes: int = 1000) -> Site:
        return Site(self.host, self.agent, Shape(cases, case_bytes))

    def flat(self, what: str, calls: Sequence[Call]) -> Line:
        """The first call has the long history."""
        long, short = measure_in_turns(self.host.meter, calls, 0.5, _TURNS)
        return ratio(what, long.p50, short.p50, FLAT)


def _request(caller: Caller, name: str, /, **arguments: Any) -> Call:
    return Call(caller.prepare(name, "HTTP", **arguments), Reply.body)


def _once_each(what: str, *sides: Iterable[Call], limit: float = FLAT) -> Line:
    """For calls that write, or whose answer is remembered. The two sides take turns."""

    def seconds(call: Call) -> float:
        return seconds_of(lambda: call.check(call.send()))

    turns = [[seconds(call) for call in turn] for turn in zip(*sides, strict=False)]
    first, second = map(statistics.median, zip(*turns, strict=True))
    return ratio(what, first, second, limit)


def _publish(there: Caller, version: int, cases: Iterable[Row]) -> None:
    there.call("dataset_cases_import", lines=json_lines(cases), overwrite=True)
    there.call("dataset_publish", values={"version": version})


def _start(there: Caller, version: int) -> Caller:
    return there.at(run_id=there.record("eval_run_create", values={"version": version})["id"])


def _run(there: Caller, version: int, results: Iterable[Row]) -> str:
    record_results(run := _start(there, version), results)
    return str(run.record("eval_run_finish")["id"])


def _publishes(site: Site) -> Iterator[Call]:
    for _ in range(_TURNS):
        site.edit()
        yield _request(site.caller, "dataset_publish", values={"version": site.next_version()})


def _walk(caller: Caller, name: str, rows: str, token: str, wanted: int, /, **arguments: Any) -> float:
    """The seconds that it takes to read every page."""

    def count() -> int:
        page = caller.call(name, **arguments)
        seen = len(page[rows])
        while next_token := page["nextPageToken" if rows == "rows" else f"{rows}NextPageToken"]:
            page = caller.call(name, **arguments, **{token: next_token})
            seen += len(page[rows])
        return seen

    return seconds_of(lambda: expect(count(), wanted, f"the rows of {name}"))


def paging(bench: Bench) -> Iterator[Line]:
    def walks(size: int) -> dict[str, float]:
        # Every case changes, breaks and has a tag of its own. Each pair shares an input, which makes two findings.
        there = bench.agent.create("eval", unique("eval")).create("dataset", "cases")
        cases = [{"case_key": f"k{n}", "split": "train", "input": n // 2, "tags": [f"t{n}"]} for n in range(size)]
        _publish(there, 1, cases)
        _publish(there, 2, (case | {"expected": case["case_key"]} for case in cases))
        base, run = (
            _run(there, 2, ({"case_key": case["case_key"], "status": status} for case in cases))
            for status in ("passed", "failed")
        )
        bench.host.settle()
        lists: dict[str, Row] = {
            "eval_compare": {"base_run_id": base, "run_id": run},
            "dataset_diff": {"from_version": 1, "to_version": 2},
            "eval_failures": {"run_id": run},
            "dataset_check": {},
        }
        return {
            name: _walk(there, name, "rows", "page_token", size, page_size=200, **given)
            for name, given in lists.items()
        }

    size = 3 * bench.cases
    tenth = walks(size // 10)
    for name, seconds in walks(size).items():
        yield growth(f"Paging all through `{name}`", size, seconds, tenth[name])


def events(bench: Bench) -> Iterator[Line]:
    site = bench.site(10)

    def walk(count: int) -> float:
        (result,) = site.results(1)
        run_id = _run(site.caller, VERSION, [result | {"events": result["events"] * (count // 2)}])
        where = {"run_id": run_id, "case_key": result["case_key"], "page_size": 50}
        return _walk(site.caller, "eval_result_detail", "events", "events_page_token", count, **where)

    many, few = (statistics.median(walk(count) for _ in range(_TURNS)) for count in (5000, 500))
    yield ratio("Paging through 5,000 events against 500", many, few, 10)


def versions(bench: Bench) -> Iterator[Line]:
    def with_history(latest: int) -> Site:
        site = bench.site(bench.cases // 5)
        for version in range(VERSION + 1, latest + 1):
            _publish(site.caller, version, edited(site.cases[version % 5 :], 5))
        site.caller.call("dataset_reveal", version=latest)
        return site

    def diffs(site: Site, latest: int) -> Iterator[Call]:
        for before in range(latest, latest + _TURNS):
            yield _request(site.caller, "dataset_diff", from_version=before, to_version=before + 1)

    def recordings(site: Site, latest: int) -> Iterator[Call]:
        for _ in range(_TURNS):
            yield _request(_start(site.caller, latest), "eval_results_record", results=list(site.results(1000)))

    histories = [(with_history(latest), latest) for latest in (300, 3)]
    bench.host.settle()
    reads: dict[str, tuple[str, Callable[[int], Row]]] = {
        "A page of the latest version": ("dataset_version_cases", lambda latest: {"version": latest}),
        "A page of its test split": ("dataset_version_cases", lambda latest: {"version": latest, "split": "test"}),
        "A page of the middle version": (
            "dataset_version_cases",
            lambda latest: {"version": latest // 2, "split": "train"},
        ),
        "A page of the draft's test split": ("dataset_cases", lambda _: {"split": "test"}),
        "An export": ("dataset_cases_export", lambda latest: {"version": latest}),
        "`dataset_check`": ("dataset_check", lambda _: {}),
    }
    at = "at 300 versions against 3"
    for what, (name, given) in reads.items():
        yield bench.flat(f"{what} {at}", [_request(site.caller, name, **given(latest)) for site, latest in histories])
    yield _once_each(f"Recording {at}", *(recordings(*history) for history in histories))
    yield _once_each(f"Publishing {at}", *(_publishes(site) for site, _ in histories))
    yield _once_each(f"A first diff of those new versions {at}", *(diffs(*history) for history in histories))


def runs(bench: Bench) -> Iterator[Line]:
    sites = [bench.site(bench.cases // 10) for _ in range(2)]
    for site, count in zip(sites, (300, 30), strict=True):
        for seed in range(count - 2):
            _run(site.caller, VERSION, data.results(site.keys, seed, 10))
    bench.host.settle()
    at = "at 300 runs against 30"
    yield bench.flat(f"`dataset_check` {at}", [_request(site.caller, "dataset_check") for site in sites])
    yield bench.flat(f"The Publish page {at}", [pages.call_of("DATASET/publish", site) for site in sites])
    yield _once_each(f"Publishing {at}", *map(_publishes, sites))


def leaderboard(bench: Bench) -> Iterator[Line]:
    site = bench.site(bench.cases, _SHORT_CASE_BYTES)
    ids = [_run(site.caller, VERSION, data.results(site.keys, seed, 10)) for seed in range(50 + _TURNS - 1)]
    bench.host.settle()
    # Each is of runs that have not been put together before.
    boards = (_request(site.caller, "eval_leaderboard", run_ids=ids[n : n + 50]) for n in range(_TURNS))
    pairs = (_request(site.caller, "eval_compare", base_run_id=ids[n], run_id=ids[n + 1]) for n in range(_TURNS))
    yield _once_each(f"A leaderboard of 50 runs of {bench.cases:,} against one comparison", boards, pairs, limit=5)


def importing(bench: Bench) -> Iterator[Line]:
    site, size = bench.site(10), 10 * bench.cases
    cases, there = list(data.cases(size, _SHORT_CASE_BYTES)), site.new_dataset()
    _publish(there, 1, cases)
    with TemporaryDirectory() as folder:
        results = data.results((case["case_key"] for case in cases), 0, evidence=True)
        Path(folder, "run.jsonl").write_bytes(json_lines(results))
        words = ("runs", "import", "run.jsonl", "--dataset", there.ids["dataset_id"], "--version", 1)
        seconds = seconds_of(partial(commands.run, site, Path(folder), words))
    (run,) = there.call("eval_runs", dataset_id=there.ids["dataset_id"])["rows"]
    expect(there.record("eval_run_get", run_id=run["id"])["summary"]["all"]["cases"], size, "the results imported")
    yield Line(f"`ax runs import` of {size:,} results, for each", duration(seconds), 1e6 * seconds / size, 90, " µs")


SHAPES = {shape.__name__: shape for shape in (paging, events, versions, runs, leaderboard, importing)}


def measure_growth(*shapes: str, cases: Annotated[int, Parameter(validator=Number(gte=1000))] = 10_000) -> None:
    """Time each shape at a small and a large size, and print the ratios against their goals.

    Parameters
    ----------
    shapes
        Any of paging, events, versions, runs, leaderboard, importing. By default, all.
    cases
        The leaderboard's dataset. Paging has 3 times as many, versions a fifth, runs a tenth and importing 10 times.
    """
    if unknown := set(shapes) - SHAPES.keys():
        raise SystemExit(f"There is no shape {', '.join(sorted(unknown))}. Choose from {', '.join(SHAPES)}.")
    print_machine()
    lines = []
    with own_cluster() as cluster, ax_host(cluster) as host:
        bench = Bench(host, main_agent(host), cases)
        for name in shapes or SHAPES:
            for line in SHAPES[name](bench):
                progress(f"{line.what}: {line.figures}")
                lines.append(line)
    print_lines("Growth", lines)


if __name__ == "__main__":
    cyclopts.run(measure_growth)
