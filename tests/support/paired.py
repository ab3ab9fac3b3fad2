"""Runs written as one letter a case: passed, failed, error, skipped, completed, or a dot for no result."""

from tests.support.tenants import case

_STATUSES = {status[0]: status for status in ("passed", "failed", "error", "skipped", "completed")}


def results(letters, trial=1, **fields):
    """The cases are keyed k00, k01 and so on."""
    return [
        {"case_key": f"k{n:02}", "trial": trial, "status": _STATUSES[letter], **fields}
        for n, letter in enumerate(letters)
        if letter != "."
    ]


def scored(grader, values):
    """Results with a score and no verdict. None is an error, which has no score."""
    return [
        {"case_key": f"k{n:02}", "status": "error" if value is None else "completed", "scores": {grader: value}}
        for n, value in enumerate(values)
    ]


def dataset(api, splits, tags=lambda n: []):
    cases = [case(f"k{n:02}", split, tags=tags(n)) for n, split in enumerate(splits)]
    return api.with_dataset(cases, publish=True)


def declare(api, **higher_is_better):
    graders = [{"name": name, "higher_is_better": higher} for name, higher in higher_is_better.items()]
    api.call("eval_update", expected_updated_at=api.record("eval_get")["updated_at"], values={"graders": graders})
