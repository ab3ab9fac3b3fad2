"""The data that everything is measured on."""

from collections.abc import Iterable
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple

from ax_evals.server.identity import operator
from bench import data
from bench.caller import Caller, admin_email, new_organizations
from bench.data import Row, json_lines
from bench.hosts import Host
from tests.support.oauth import Member
from tests.support.tenants import Org, as_operator

ORGANIZATION = "bench"
VERSION = 2
_serial = count(1)


def unique(prefix: str) -> str:
    return f"{prefix}-{next(_serial)}"


class Shape(NamedTuple):
    cases: int
    case_bytes: int = 1000
    runs: int = 0

    def __str__(self) -> str:
        return f"{self.cases:,} × {self.case_bytes / 1000:g} KB"


def record_results(run: Caller, results: Iterable[Row], batch: int = 1000) -> None:
    remaining = iter(results)
    while some := list(islice(remaining, batch)):
        run.call("eval_results_record", results=some)


def edited(cases: list[Row], every: int = 100) -> list[Row]:
    return [case | {"expected": {"answer": unique("corrected")}} for case in cases[::every]]


class Site:
    """An eval with one dataset in two versions that differ by 1%, both revealed. On the later one it has `shape.runs`
    runs of five results, and then the runs `base` and `candidate`, of every case. `caller` is at `candidate`."""

    def __init__(self, host: Host, agent: Caller, shape: Shape) -> None:
        self.host, self.shape = host, shape
        self._last_pages: dict[str, str] = {}
        self.cases = list(data.cases(shape.cases, shape.case_bytes))
        self.keys = [case["case_key"] for case in self.cases]
        # Results a call, well within the limit on a request's size.
        self.batch = min(1000, 5_000_000 // shape.case_bytes)
        self.caller = agent.create("eval", unique("eval")).create("dataset", "cases")
        for version, lines in ((1, self.lines), (VERSION, json_lines(edited(self.cases)))):
            self.caller.call("dataset_cases_import", lines=lines, overwrite=True)
            self.caller.call("dataset_publish", values={"version": version})
            self.caller.call("dataset_reveal", version=version)
        for _ in range(shape.runs):
            self.new_run(5).call("eval_run_finish")
        for name in ("base", "candidate"):
            run = self.new_run(shape.cases, name)
            run.call("eval_run_finish")
        self.caller = run
        # A test case, whose content the policies have the most work to admit.
        self.a_case: Row = run.call("dataset_cases", split="test", page_size=1)["rows"][0]

    @cached_property
    def lines(self) -> bytes:
        return json_lines(self.cases)

    @cached_property
    def person(self) -> Member:
        """The organization's admin, signed in to the console."""
        organization = self.caller.record("organization_get")
        return Member(Org(self.host, organization["id"], ORGANIZATION), "admin", admin_email(ORGANIZATION))

    def new_member(self) -> tuple[str, str]:
        """Their address and id."""
        email = f"{unique('member')}@example.com"
        return email, as_operator(self.host, operator.add_user, self.person.org.id, email, "member")

    def token_of_last_page(self, name: str, **query: object) -> str:
        """Of the last 50 that the site began with. Reaching it takes a walk through all the others, so it is kept."""
        if name not in self._last_pages:
            self._last_pages[name] = self.caller.token_after(name, self.shape.cases - 50, **query)
        return self._last_pages[name]

    def results(self, size: int, seed: object = 0) -> Iterable[Row]:
        return data.results(self.keys[:size], seed, self.shape.case_bytes * 3 // 10, evidence=True)

    def new_cases(self, size: int) -> list[Row]:
        return list(data.cases(size, self.shape.case_bytes, unique("new")))

    def new_run(self, size: int, name: str | None = None) -> Caller:
        """Left running, with that many results."""
        values = {"version": VERSION, "name": name or unique("run"), "metadata": {"branch": "main"}}
        run = self.caller.at(run_id=self.caller.record("eval_run_create", values=values)["id"])
        record_results(run, self.results(size, values["name"]), self.batch)
        return run

    def new_dataset(self, *, filled: bool = False) -> Caller:
        there = self.caller.create("dataset", unique("dataset"))
        if filled:
            there.call("dataset_cases_import", lines=self.lines)
        return there

    def next_version(self) -> int:
        return int(self.caller.record("dataset_get")["latest_version"]) + 1

    def edited_dataset(self) -> Caller:
        """A new one, whose draft differs by 1% from its only version."""
        there = self.new_dataset(filled=True)
        there.call("dataset_publish", values={"version": 1})
        there.call("dataset_cases_import", lines=json_lines(edited(self.cases)), overwrite=True)
        return there

    def edit(self) -> None:
        """Changes 1% of the draft."""
        self.caller.call("dataset_cases_import", lines=json_lines(edited(self.cases)), overwrite=True)


def main_agent(host: Host) -> Caller:
    return new_organizations(host, ORGANIZATION)[0].create("agent", "support")


def neighbours(host: Host, number: int, cases: int = 50) -> list[Site]:
    """Other organizations, each with a small eval."""
    sites = []
    for admin in new_organizations(host, *(unique("neighbour") for _ in range(number))):
        sites.append(Site(host, admin.create("agent", "support"), Shape(cases)))
        admin.connection.close()
    return sites
