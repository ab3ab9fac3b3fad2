"""Small harness logs, written as Inspect AI, promptfoo and JUnit reporters write them."""

import json
import sys

from tests.support.cli import Ax
from tests.support.processes import query

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

DEFLATE, ZSTANDARD = zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD


def write_json(path, document):
    path.write_text(json.dumps(document, indent=2))
    return path


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def inspect_sample(id, input, target="yes", value="C", **fields):
    reply = {"role": "assistant", "content": f"reply to {id}"}
    return {
        "id": id,
        "epoch": 1,
        "input": input,
        "target": target,
        "output": {"choices": [{"message": reply}]},
        "scores": {"match": {"value": value}},
    } | fields


def inspect_log(samples, status="success", **spec):
    return {
        "version": 2,
        "status": status,
        "eval": {"task": "quiz", "model": "mockllm/model", "dataset": {}} | spec,
        "stats": {"started_at": "2025-03-01T10:00:00-05:00", "completed_at": "2025-03-01T10:01:00-05:00"},
        "samples": samples,
    }


def write_inspect_archive(path, log, compression=ZSTANDARD, header="header.json"):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for sample in log["samples"]:
            archive.writestr(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", json.dumps(sample))
        archive.writestr(header, json.dumps({name: part for name, part in log.items() if name != "samples"}))
    return path


def promptfoo_row(test, variables, checks=(), success=True, column=0, prompt="Answer {{question}}", **fields):
    components = [{"pass": success, "score": int(success), "reason": "why", "assertion": check} for check in checks]
    return {
        "testIdx": test,
        "promptIdx": column,
        "provider": {"id": "echo", "label": ""},
        "prompt": {"raw": "the rendered prompt", "label": prompt},
        "testCase": {"vars": variables, "assert": list(checks)},
        "response": {"output": "a reply"},
        "gradingResult": {"pass": success, "componentResults": components},
        "success": success,
        "score": int(success),
        "failureReason": 0 if success else 1,
    } | fields


def promptfoo_output(rows, **config):
    return {"results": {"version": 3, "timestamp": "2025-03-01T10:00:00.000Z", "results": rows}, "config": config}


def ax_at(api):
    """The `ax` command with this caller's token, agent and eval."""
    return Ax(AX_URL=api.url, AX_TOKEN=api.token, AX_AGENT=api.ids["agent_id"], AX_EVAL=api.ids["eval_id"])


def name_as_before(server, run, name):
    """Gives a run a name that only release 0.1.0 would take."""
    query(server.database_url, "update ax.runs set name = $1 where id = $2", name, run["id"])
