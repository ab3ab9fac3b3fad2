"""The work that both systems are given. Each turns its replies into the same plain answers."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from bench.data import Row
from bench.hosts import Host

PAGE = 50


class Work(NamedTuple):
    send: Callable[[], Any]
    answer: Callable[[Any], Any]


def content(case: Row) -> list[Any]:
    return [case["case_key"], case["input"], case["expected"], case["metadata"]]


class System(Protocol):
    """Datasets and runs go by name. A system learns their ids as it reads the answers of the work that makes them."""

    host: Host
    remembers_comparisons: bool

    def in_page_order(self, rows: list[Row]) -> list[Row]:
        """Cases, given in the order in which they were sent."""

    def import_cases(self, dataset: str, cases: list[Row]) -> Work:
        """Creates a dataset and its first version. Answers the number of cases."""

    def record_run(self, dataset: str, run: str, results: list[Row]) -> Work:
        """Answers the number of results."""

    def list_datasets(self) -> Work:
        """Answers each name with its number of cases."""

    def get_dataset(self, dataset: str) -> Work:
        """Answers the number of cases. Each has a connection of its own."""

    def case_page(self, dataset: str, skip: int) -> Work:
        """Answers the `content` of each case."""

    def result_page(self, run: str) -> Work:
        """Answers each result's output and scores."""

    def run_summary(self, run: str) -> Work:
        """Answers each grader's mean."""

    def compare(self, base: str, run: str) -> Work:
        """Answers the numbers of cases paired, fixed and broken."""

    def add_case(self, dataset: str, case: Row) -> Work:
        """Answers the dataset's name."""

    def export(self, dataset: str) -> Work:
        """Answers the `content` of each case."""
