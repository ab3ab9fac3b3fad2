"""The fastest route found through Phoenix for each piece of work."""

import threading
from base64 import b64decode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any

from bench.data import GRADERS, Row
from bench.hosts import Host
from bench.peer.system import PAGE, Work
from bench.wire import Connection, Reply, WrongAnswer

_WRITERS = 8
_STARTED = datetime(2026, 1, 1, tzinfo=UTC)

# Its GraphQL page of examples is several times slower than this.
_CASE_PAGE = """
select e.external_id, r.input, r.output, r.metadata
from (
    select id, external_id from dataset_examples where dataset_id = {dataset} and id > {after} order by id limit {size}
) e
join lateral (
    select input, output, metadata, revision_kind from dataset_example_revisions
    where dataset_example_id = e.id order by dataset_version_id desc limit 1
) r on r.revision_kind <> 'DELETE'
order by e.id"""
_COMPARE = """
select count(*) as n, count(*) filter (where candidate > base) as fixed,
    count(*) filter (where candidate < base) as broken
from (
    select avg(a.score) filter (where r.experiment_id = {base}) as base,
        avg(a.score) filter (where r.experiment_id = {run}) as candidate
    from experiment_runs r join experiment_run_annotations a on a.experiment_run_id = r.id
    where r.experiment_id in ({base}, {run}) and a.name = '{grader}' group by r.dataset_example_id
) pairs where base is not null and candidate is not null"""
_RESULT_PAGE = """query($id: ID!, $size: Int!) { node(id: $id) { ... on Experiment { runs(first: $size) {
    edges { node { output annotations { edges { node { name score } } } } } } } } }"""
_SUMMARY = """query($id: ID!) { node(id: $id) { ... on Experiment {
    annotationSummaries { annotationName meanScore } } } }"""
_ADD = "mutation($input: AddExamplesToDatasetInput!) { addExamplesToDataset(input: $input) { dataset { name } } }"


def _row_id(global_id: str) -> int:
    return int(b64decode(global_id).partition(b":")[2])


def _nodes(connection: Row) -> list[Row]:
    return [edge["node"] for edge in connection["edges"]]


class Phoenix:
    remembers_comparisons = False

    def __init__(self, host: Host) -> None:
        self.host = host
        admin = Connection(host.port, {"Authorization": f"Bearer {host.process.env['PHOENIX_ADMIN_SECRET']}"})
        key = admin.post("/v1/system/api_keys", {"data": {"name": "bench"}})().json()["data"]["key"]
        self.connection = Connection(host.port, {"Authorization": f"Bearer {key}"})
        self.ids: dict[str, str] = {}

    def _tool(self, name: str, answer: Callable[[Any], Any], /, **arguments: Any) -> Work:
        def read(reply: Reply) -> Any:
            result = reply.tool_result()
            result = result.get("result", result)
            if result.get("error") or result.get("errors"):
                raise WrongAnswer(f"{name} failed: {result!r:.500}")
            return answer(result)

        return Work(self.connection.tool(name, **arguments), read)

    def _example_ids(self, dataset: str) -> dict[str, str]:
        examples = self.export(dataset).send().json()["data"]["examples"]
        return {example["id"]: example["node_id"] for example in examples}

    def in_page_order(self, rows: list[Row]) -> list[Row]:
        return rows

    def import_cases(self, dataset: str, cases: list[Row]) -> Work:
        # Splits and tags are left out, which spares it work.
        columns = {"example_ids": "case_key", "inputs": "input", "outputs": "expected", "metadata": "metadata"}
        body = {"action": "create", "name": dataset} | {to: [case[of] for case in cases] for to, of in columns.items()}

        def answer(reply: Reply) -> Any:
            self.ids[dataset] = reply.json()["data"]["dataset_id"]
            count = self.get_dataset(dataset)
            return count.answer(count.send())

        return Work(self.connection.post("/v1/datasets/upload?sync=true", body), answer)

    def record_run(self, dataset: str, run: str, results: list[Row]) -> Work:
        example_ids, local = self._example_ids(dataset), threading.local()

        def connect() -> None:
            local.connection = self.connection.another()

        def post(path: str, body: Row) -> str:
            return str(local.connection.post(path, body)().json()["data"]["id"])

        def record(result: Row) -> None:
            times = {"start_time": _STARTED, "end_time": _STARTED + timedelta(milliseconds=result["latency_ms"])}
            example = {"dataset_example_id": example_ids[result["case_key"]], "repetition_number": 1}
            run_id = post(f"/v1/experiments/{self.ids[run]}/runs", {**example, "output": result["output"], **times})
            for grader, score in result["scores"].items():
                evaluation = {"name": grader, "annotator_kind": "CODE", "result": {"score": score}}
                post("/v1/experiment_evaluations", {"experiment_run_id": run_id, **evaluation, **times})

        def send() -> None:
            create = self.connection.post(f"/v1/datasets/{self.ids[dataset]}/experiments", {"name": run})
            self.ids[run] = create().json()["data"]["id"]
            with ThreadPoolExecutor(_WRITERS, initializer=connect) as writers:
                list(writers.map(record, results))

        def answer(_: None) -> Any:
            return self.connection.get(f"/v1/experiments/{self.ids[run]}")().json()["data"]["successful_run_count"]

        return Work(send, answer)

    def list_datasets(self) -> Work:
        return self._tool("listDatasets", lambda page: {row["name"]: row["example_count"] for row in page["data"]})

    def get_dataset(self, dataset: str) -> Work:
        self.connection = self.connection.another()
        return self._tool("getDataset", lambda got: got["data"]["example_count"], id=self.ids[dataset])

    def case_page(self, dataset: str, skip: int) -> Work:
        after = [0, *sorted(map(_row_id, self._example_ids(dataset).values()))][skip]
        sql = _CASE_PAGE.format(dataset=_row_id(self.ids[dataset]), after=after, size=PAGE)
        return self._tool("executeSql", lambda table: table["rows"], sql=sql)

    def result_page(self, run: str) -> Work:
        def answer(got: Row) -> list[Any]:
            return [
                [row["output"], {score["name"]: score["score"] for score in _nodes(row["annotations"])}]
                for row in _nodes(got["data"]["node"]["runs"])
            ]

        variables = {"id": self.ids[run], "size": PAGE}
        return self._tool("executeGraphqlQuery", answer, query=_RESULT_PAGE, variables=variables)

    def run_summary(self, run: str) -> Work:
        def answer(got: Row) -> Row:
            return {row["annotationName"]: row["meanScore"] for row in got["data"]["node"]["annotationSummaries"]}

        return self._tool("executeGraphqlQuery", answer, query=_SUMMARY, variables={"id": self.ids[run]})

    def compare(self, base: str, run: str) -> Work:
        sql = _COMPARE.format(base=_row_id(self.ids[base]), run=_row_id(self.ids[run]), grader=GRADERS[0])
        return self._tool("executeSql", lambda table: table["rows"][0], sql=sql)

    def add_case(self, dataset: str, case: Row) -> Work:
        example = {"externalId": case["case_key"], "input": case["input"], "output": case["expected"]}
        variables = {"input": {"datasetId": self.ids[dataset], "examples": [example | {"metadata": case["metadata"]}]}}
        return self._tool(
            "executeGraphqlMutation",
            lambda got: got["data"]["addExamplesToDataset"]["dataset"]["name"],
            mutation=_ADD,
            variables=variables,
        )

    def export(self, dataset: str) -> Work:
        def answer(reply: Reply) -> list[Any]:
            examples = reply.json()["data"]["examples"]
            return [[row["id"], row["input"], row["output"], row["metadata"]] for row in examples]

        return Work(self.connection.get(f"/v1/datasets/{self.ids[dataset]}/examples"), answer)
