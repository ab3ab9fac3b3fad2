import json
import sys
import time
from pathlib import Path

from phoenix.client import Client
from tasks import nothing


def exact(output, expected):
    return output == expected["answer"]


def evaluate(rows):
    columns = {"inputs": [r["input"] for r in rows], "outputs": [{"answer": r["expected"]} for r in rows]}
    made = client.datasets.create_dataset(name=f"cases-{time.time_ns()}", **columns, timeout=600)
    started = time.perf_counter()
    dataset = client.datasets.get_dataset(dataset=made.id, timeout=600)
    ran = client.experiments.run_experiment(dataset=dataset, task=nothing, evaluators=[exact], print_summary=False)
    return time.perf_counter() - started, sum(each.result["score"] == 1 for each in ran["evaluation_runs"])


client = Client()
rows = list(map(json.loads, Path(sys.argv[1]).read_bytes().splitlines()))
evaluate(rows[:20])
print(*evaluate(rows))
