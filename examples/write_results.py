"""Scores an agent on the files that `ax datasets pull --reveal` wrote, and prints one result a line."""

import json
import re
from pathlib import Path


def agent(question: str) -> str:
    """Stands in for yours. It can only add."""
    return str(sum(int(number) for number in re.findall(r"\d+", question)))


for name in ("arithmetic.jsonl", "arithmetic.test.jsonl"):
    with Path("datasets", name).open(encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            if "input" in case:  # A redacted or erased case has none.
                output = agent(case["input"])
                status = "passed" if output == case["expected"] else "failed"
                print(json.dumps({"case_key": case["case_key"], "status": status, "output": output}))
