"""This service's route for each piece of work: MCP, and the HTTP API for what is bulk."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from bench.caller import Caller, new_organizations
from bench.data import Row, json_lines
from bench.hosts import Host
from bench.peer.system import PAGE, Work, content
from bench.wire import Reply, expect

_BATCH = 1000


def _tool(caller: Caller, name: str, answer: Callable[[Any], Any], /, **arguments: Any) -> Work:
    return Work(caller.prepare(name, "MCP", **arguments), lambda reply: answer(reply.tool_result()))


def _size(dataset: Row) -> int:
    return sum(dataset["case_counts"].values())


class Ours:
    remembers_comparisons = True

    def __init__(self, host: Host) -> None:
        self.host = host
        self.caller = new_organizations(host, "bench")[0].create("agent", "support").create("eval", "answers")

    def in_page_order(self, rows: list[Row]) -> list[Row]:
        return sorted(rows, key=itemgetter("case_key"))

    def import_cases(self, dataset: str, cases: list[Row]) -> Work:
        there = self.caller.at(dataset_id=dataset)
        steps = [
            there.prepare("dataset_create", "HTTP", values={"name": dataset}),
            there.prepare("dataset_cases_import", "HTTP", lines=json_lines(cases)),
            there.prepare("dataset_publish", "HTTP", values={"version": 1}),
        ]

        def answer(replies: list[Reply]) -> int:
            # Phoenix hides nothing, so later reads must return the test cases too, through their policy.
            there.call("dataset_reveal", version=1)
            return _size([reply.json() for reply in replies][-1]["record"])

        return Work(lambda: [step() for step in steps], answer)

    def record_run(self, dataset: str, run: str, results: list[Row]) -> Work:
        there = self.caller.at(dataset_id=dataset, run_id=run)
        batches = (results[start : start + _BATCH] for start in range(0, len(results), _BATCH))
        steps = [
            there.prepare("eval_run_create", "HTTP", values={"version": 1, "name": run}),
            *(there.prepare("eval_results_record", "HTTP", results=batch) for batch in batches),
            there.prepare("eval_run_finish", "HTTP"),
        ]
        return Work(
            lambda: [step() for step in steps],
            lambda replies: [reply.json() for reply in replies][-1]["record"]["summary"]["all"]["cases"],
        )

    def list_datasets(self) -> Work:
        return _tool(self.caller, "dataset_list", lambda page: {row["name"]: _size(row) for row in page["rows"]})

    def get_dataset(self, dataset: str) -> Work:
        return _tool(self.caller.another(), "dataset_get", lambda got: _size(got["record"]), dataset_id=dataset)

    def case_page(self, dataset: str, skip: int) -> Work:
        there = self.caller.at(dataset_id=dataset)
        return _tool(
            there,
            "dataset_version_cases",
            lambda page: [content(row) for row in page["rows"]],
            version=1,
            page_size=PAGE,
            page_token=there.token_after("dataset_version_cases", skip, version=1),
        )

    def result_page(self, run: str) -> Work:
        def answer(page: Row) -> list[Any]:
            return [[row["output"], row["scores"]] for row in page["rows"]]

        return _tool(self.caller, "eval_results", answer, run_id=run, page_size=PAGE)

    def run_summary(self, run: str) -> Work:
        def answer(got: Row) -> Row:
            return {name: grader["mean"] for name, grader in got["record"]["summary"]["all"]["graders"].items()}

        return _tool(self.caller, "eval_run_get", answer, run_id=run)

    def compare(self, base: str, run: str) -> Work:
        def answer(page: Row) -> list[int]:
            return [page["comparison"][name] for name in ("n", "fixed", "broken")]

        return _tool(self.caller, "eval_compare", answer, base_run_id=base, run_id=run)

    def add_case(self, dataset: str, case: Row) -> Work:
        def answer(got: Row) -> str:
            expect(got["record"]["case_key"], case["case_key"])
            return dataset

        return _tool(self.caller, "dataset_case_create", answer, dataset_id=dataset, values=case)

    def export(self, dataset: str) -> Work:
        send = self.caller.prepare("dataset_cases_export", "HTTP", dataset_id=dataset, version=1)
        return Work(send, lambda reply: [content(row) for row in reply.lines()])
