import json
import sys
import time
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver


@solver
def nothing():
    async def solve(state, generate):  # It spares Inspect even the mock model's call.
        state.output = ModelOutput.from_content("mockllm/model", "ok")
        return state

    return solve


def evaluate(samples):
    task = Task(dataset=samples, solver=nothing(), scorer=match(location="exact"))
    started = time.perf_counter()
    [log] = eval(task, model="mockllm/model", display="none", log_dir="logs", max_samples=8)
    accuracy = log.results.scores[0].metrics["accuracy"].value
    return time.perf_counter() - started, round(accuracy * log.results.completed_samples)


rows = map(json.loads, Path(sys.argv[1]).read_bytes().splitlines())
samples = [Sample(json.dumps(r["input"]), target=r["expected"], id=r["case_key"], metadata=r["metadata"]) for r in rows]
evaluate(samples[:20])
print(*evaluate(samples))
