import sys
import time

from tasks import nothing

from ax_evals.client import Client

with Client() as client:
    dataset = client.dataset("support", "answers", sys.argv[1])
    dataset.version().evaluate(nothing, ["exact"], limit=20)
    started = time.perf_counter()
    run = dataset.version().evaluate(nothing, ["exact"])
    print(time.perf_counter() - started, run["summary"]["all"]["results"]["passed"])
