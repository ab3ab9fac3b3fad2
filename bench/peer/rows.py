"""The rows of the comparison: what is timed, the right answer, and the target."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

from bench import data
from bench.measure import Budget, Call, Timing, measure, measure_repeated, measure_together, resident_mib
from bench.peer.system import PAGE, System, Work, content
from bench.wire import expect

CALLERS = 16
_IDLE_SECONDS = 2
_COPIES = 10


def _checked(work: Work, wanted: Any, tidy: Callable[[Any], Any] = lambda answer: answer) -> Call:
    return Call(work.send, lambda reply: expect(tidy(work.answer(reply)), wanted))


def _rounded(means: dict[str, float]) -> dict[str, float]:
    return {name: round(mean, 9) for name, mean in means.items()}


class Trial:
    """One system's turn. Data is seeded when a row first needs it, and that counts as a first import or recording."""

    def __init__(self, system: System, size: int, seconds: float, repeats: int) -> None:
        self.system, self.meter, self.repeats = system, system.host.meter, repeats
        self.budget = Budget(seconds, least=20, warm_up=10)
        self.cases = list(data.cases(size))
        self.scored = list(data.cases(size // 10, seed="scored"))
        self.datasets: dict[str, int] = {}
        self.runs: dict[str, list[data.Row]] = {}
        self._imports, self._recordings = Timing(), Timing()
        self._settled = False
        # So that no timing includes what either system loads on first use.
        few = list(data.cases(20, seed="warm"))
        self._do(self._import("warm-up", few))
        self._do(self._record("warm-up", few, "warm-up-run"))
        self._do(self._import("scored", self.scored))

    def _do(self, call: Call) -> None:
        call.check(call.send())

    def _import(self, name: str, cases: list[data.Row]) -> Call:
        self.datasets[name], self._settled = len(cases), False
        return _checked(self.system.import_cases(name, cases), len(cases))

    def _record(self, dataset: str, cases: list[data.Row], name: str, like: str | None = None) -> Call:
        results = list(data.results((case["case_key"] for case in cases), like or name))
        self.runs[name], self._settled = results, False
        return _checked(self.system.record_run(dataset, name, results), len(cases))

    def _seed(self, *names: str) -> None:
        for name in (name for name in names if name not in self.datasets | self.runs):
            if name.startswith("run"):
                self._recordings += self._time_each([self._record("scored", self.scored, name)], 1)
            else:
                self._imports += self._time_each([self._import(name, self.cases)], 1)

    def _need(self, *names: str) -> None:
        self._seed(*names)
        if not self._settled:
            self.system.host.settle()
            self._settled = True

    def _time(self, call: Call) -> Timing:
        return measure_repeated(self.meter, call, self.budget)

    def _time_each(self, calls: Iterable[Call], count: int) -> Timing:
        return measure(self.meter, ([call] for call in calls), Budget.exactly(count))

    def import_cases(self) -> Timing:
        self._seed(*(f"cases-{n}" for n in range(self.repeats)))
        return self._imports

    def record_run(self) -> Timing:
        self._seed(*(f"run-{n}" for n in range(self.repeats)))
        return self._recordings

    def list_datasets(self) -> Timing:
        self._need("cases-0")
        return self._time(_checked(self.system.list_datasets(), self.datasets))

    def _get_dataset(self) -> Call:
        self._need("cases-0")
        return _checked(self.system.get_dataset("cases-0"), self.datasets["cases-0"])

    def get_dataset(self) -> Timing:
        return self._time(self._get_dataset())

    def many_callers(self) -> Timing:
        return measure_together(self.meter, [self._get_dataset() for _ in range(CALLERS)], self.budget.seconds)

    def case_page(self) -> Timing:
        self._need("cases-0")
        skip = len(self.cases) * 9 // 10
        wanted = [content(case) for case in self.system.in_page_order(self.cases)[skip : skip + PAGE]]
        return self._time(_checked(self.system.case_page("cases-0", skip), wanted))

    def result_page(self) -> Timing:
        self._need("run-0")
        # Phoenix's order depends on how its writers raced, so any 50 of the results will do.
        scores = {row["output"]["answer"]: row["scores"] for row in self.runs["run-0"]}

        def right(page: list[Any]) -> int:
            return len({output["answer"] for output, found in page if scores[output["answer"]] == found})

        return self._time(_checked(self.system.result_page("run-0"), PAGE, right))

    def run_summary(self) -> Timing:
        self._need("run-0")
        means = {name: statistics.fmean(row["scores"][name] for row in self.runs["run-0"]) for name in data.GRADERS}
        return self._time(_checked(self.system.run_summary("run-0"), _rounded(means), _rounded))

    def _compare(self, base: str, run: str) -> Call:
        self._need(base, run)
        pairs = [(a["status"], b["status"]) for a, b in zip(self.runs[base], self.runs[run], strict=True)]
        wanted = [len(pairs), pairs.count(("failed", "passed")), pairs.count(("passed", "failed"))]
        return _checked(self.system.compare(base, run), wanted)

    def compare_again(self) -> Timing:
        return self._time(self._compare("run-0", "run-1"))

    def compare_first(self) -> Timing:
        if not self.system.remembers_comparisons:
            return self.compare_again()
        # Copies of the two runs give pairs that it has never compared.
        copies = {run: [f"{run}-copy-{n}" for n in range(_COPIES)] for run in ("run-0", "run-1")}
        for run, names in copies.items():
            for name in names:
                self._do(self._record("scored", self.scored, name, like=run))
        return measure(self.meter, [[self._compare(*pair) for pair in product(*copies.values())]], self.budget)

    def export(self) -> Timing:
        self._need("cases-0")
        call = _checked(self.system.export("cases-0"), sorted(map(content, self.cases)), sorted)
        return measure_repeated(self.meter, call, Budget(self.budget.seconds, least=3, warm_up=1))

    def add_case(self) -> Timing:
        self._need("cases-0")
        budget = self.budget._replace(most=200)

        def calls() -> Iterator[Call]:
            for case in data.cases(budget.most + budget.warm_up, seed="added"):
                self.datasets["cases-0"] += 1
                yield _checked(self.system.add_case("cases-0", case), "cases-0")

        timing = measure(self.meter, [calls()], budget)
        self._do(self._get_dataset())
        return timing

    def start(self) -> Timing:
        host = self.system.host

        def starts() -> Iterator[Call]:
            while True:
                host.stop()
                yield Call(host.start, lambda _: host.check_listeners())

        return self._time_each(starts(), self.repeats)

    def idle_memory(self) -> float:
        self.system.host.stop()
        self.system.host.start()
        self._do(_checked(self.system.get_dataset("warm-up"), self.datasets["warm-up"]))
        time.sleep(_IDLE_SECONDS)
        return resident_mib(self.system.host.pid)


@dataclass(frozen=True)
class Comparison:
    title: str
    run: Callable[[Trial], Timing | float]
    target: float | None  # A row without one is shown, and counts in no mean.
    by: Literal["p50", "rate", "memory"] = "p50"


# In the order in which they run. What adds data comes after the reads, so that --repeats changes nothing they read.
ROWS = {
    "list": Comparison("List datasets", Trial.list_datasets, 18),
    "get": Comparison("Get a dataset of {cases:,}", Trial.get_dataset, 16),
    "callers": Comparison(f"Get a dataset, {CALLERS} callers", Trial.many_callers, 15, "rate"),
    "cases": Comparison("50 cases, deep in {cases:,}", Trial.case_page, 18),
    "export": Comparison("Export {cases:,} cases", Trial.export, 15),
    "results": Comparison("50 results with scores", Trial.result_page, 20),
    "summary": Comparison("Run summary with grader means", Trial.run_summary, 16),
    "compare": Comparison("Compare two runs of {results:,}, the first time", Trial.compare_first, 15),
    "again": Comparison("Compare the same two again (not in the mean)", Trial.compare_again, None),
    "add": Comparison("Add one case to {cases:,}", Trial.add_case, 10),
    "import": Comparison("Import and publish {cases:,} cases", Trial.import_cases, 20),
    "record": Comparison("Record {results:,} results, 3 graders", Trial.record_run, 300),
    "start": Comparison("Start, on an existing database", Trial.start, 12),
    "memory": Comparison("Idle memory", Trial.idle_memory, 4, "memory"),
}
LEAST_RATIO, MEAN_RATIO = 10, 20
