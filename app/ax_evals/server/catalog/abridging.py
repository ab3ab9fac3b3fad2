"""Shortens the summary of a run with very many trials or graders, so that a default reply stays small."""

from itertools import accumulate
from typing import Any

import msgspec

from ax_evals.records.catalog import Eval
from ax_evals.records.runs import Run, SplitSummary
from ax_evals.server.core.json_values import decode, encode

_MOST_BYTES = 30_000
_KEPT_K = {str(k) for k in (*range(1, 11), 20, 50, 100, 200, 500, 1000, 2000, 5000)}

_split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def abridged(run: Run) -> Run:
    """Thins pass_hat_k, then keeps the graders that fit, those of `all` first."""
    whole = encode(run.get("summary"))
    if len(whole) <= _MOST_BYTES:
        return run
    summary: dict[str, SplitSummary] = decode(whole)
    graders = {split: entry["graders"] for split, entry in summary.items()}
    for entry in summary.values():
        chances = entry["pass_hat_k"]
        entry["pass_hat_k"] = {k: chance for k, chance in chances.items() if k in _KEPT_K or int(k) == len(chances)}
        entry["graders"], entry["abridged"] = {}, True
    listed = [(split, *grader) for split in graders for grader in graders[split].items()]
    sizes = accumulate((len(encode(each[1:])) for each in listed), initial=len(encode(summary)))
    for (split, name, statistic), size_before in zip(listed, sizes, strict=False):
        if size_before < _MOST_BYTES:
            summary[split]["graders"][name] = statistic
    return {**run, "summary": summary}


def with_abridged_run(record: Eval) -> Eval:
    stored: Any = record["latest_run"]
    if stored is None or len(stored) <= _MOST_BYTES:
        return record
    run: Any = _split_object(stored)
    return {**record, "latest_run": abridged(run)}
