import json
import sys
import time
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected


async def nothing(input):  # It would hand a sync task to a thread, which is slower.
    return "ok"


def evaluate(cases):
    dataset = Dataset(name="bench", cases=cases, evaluators=[EqualsExpected()])
    started = time.perf_counter()
    report = dataset.evaluate_sync(nothing, max_concurrency=8, progress=False)
    return time.perf_counter() - started, sum(case.assertions["EqualsExpected"].value for case in report.cases)


rows = map(json.loads, Path(sys.argv[1]).read_bytes().splitlines())
cases = [
    Case(name=r["case_key"], inputs=r["input"], expected_output=r["expected"], metadata=r["metadata"]) for r in rows
]
evaluate(cases[:20])
print(*evaluate(cases))
