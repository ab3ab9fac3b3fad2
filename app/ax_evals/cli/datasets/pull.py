"""`ax datasets pull` and `verify`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ax_evals.cli.datasets.manage import describe_counts
from ax_evals.cli.options import EVERY_PIN, AmongPins, Flag
from ax_evals.cli.output import plural, print_json, progress, say, warn
from ax_evals.client import HashMismatch, Record
from ax_evals.client.folder import Folder
from ax_evals.client.lock import LOCK_NAME, read_lock
from ax_evals.errors import InvalidArgument

_ERASED_SHOWN = 20


def pull(
    *,
    version: int | None = None,
    reveal: Flag = False,
    reason: str | None = None,
    out: Path = Path(),
    where: AmongPins = EVERY_PIN,
) -> None:
    """Download a version and pin it in ax.lock. With no --dataset, restore what the lock pins.

    Args:
        version: By default the latest.
        reveal: Record a reveal, which is permanent, and also write the test cases to NAME.test.jsonl.
        reason: Why you reveal, for the audit record.
        out: The folder of ax.lock and datasets/.
    """
    agent, eval, dataset = where.agent, where.eval, where.dataset
    if dataset is None and version is not None:
        raise InvalidArgument("--version needs --dataset. Without both, pull restores what ax.lock pins.")
    folder = Folder(out)
    with where.connect() as client:
        if dataset is None:
            total = sum(_cases_to_pull(pin.case_counts, reveal) for pin in read_lock(out).datasets.values())
            with progress("Pulling", total) as advance:
                pins = folder.restore(client, reveal=reveal, reason=reason, advance=advance)
        elif agent and eval:
            found = client.dataset(agent, eval, dataset).version(version)
            with progress("Pulling", _cases_to_pull(found.info["case_counts"] or {}, reveal)) as advance:
                pins = folder.pull(found, reveal=reveal, reason=reason, advance=advance)
        else:
            raise InvalidArgument("--dataset needs --agent and --eval.")

    pulled = []
    for stem, pin in pins.items():
        files = [str(folder.redacted_file(stem)), *([str(folder.test_file(stem))] if reveal else [])]
        pulled.append(msgspec.to_builtins(pin) | {"files": files, "erased": _report_erased(folder, stem)})
        if not where.json:
            say(f"Pulled {pin.name} version {pin.version} ({describe_counts(pin.case_counts)}).")
            say(f"  {pin.content_hash}")
            say(f"  {files[0]}{' (test cases redacted)' if pin.case_counts['test'] else ''}")
            if reveal:
                say(f"  {files[1]} (revealed; git ignores it)")
    for path in folder.removed:
        warn(f"Removed {path}, which only a pull with --reveal keeps.")
    if where.json:
        print_json({"lock": str(out / LOCK_NAME), "datasets": pulled})


def _report_erased(folder: Folder, stem: str) -> list[str]:
    keys = [key for path in (folder.redacted_file(stem), folder.test_file(stem)) for key in folder.erased.get(path, ())]
    if keys:
        more = f" and {len(keys) - _ERASED_SHOWN:,} more" if len(keys) > _ERASED_SHOWN else ""
        listed = ", ".join(keys[:_ERASED_SHOWN]) + more
        warn(f"{stem}: {plural(len(keys), 'case')} erased, so only the rest is checked: {listed}")
    return keys


def _cases_to_pull(case_counts: Mapping[str, Any], reveal: bool) -> int:
    return int(sum(case_counts.values()) + (case_counts.get("test", 0) if reveal else 0))


def verify(*, out: Path = Path(), where: AmongPins = EVERY_PIN) -> int:
    """Check the pulled files against ax.lock, offline: all of them, or one --dataset. Exits 1 if they differ.

    Args:
        out: The folder of ax.lock and datasets/.
    """
    folder, lock, json = Folder(out), read_lock(out), where.json
    findings: list[Record] = []
    for stem, pin in lock.datasets.items():
        if where.dataset and pin is not lock.pin(where.dataset):
            continue
        finding: Record = {"name": pin.name, "version": pin.version, "content_hash": pin.content_hash}
        try:
            with progress(
                f"Verifying {pin.name}", _cases_to_pull(pin.case_counts, folder.test_file(stem).exists())
            ) as advance:
                files = [str(path) for path in folder.verify(stem, pin, advance)]
        except HashMismatch as mismatch:
            findings.append(finding | {"ok": False, "problem": mismatch.message})
            if not json:
                warn(f"{mismatch.code}: {mismatch.message}")
        else:
            findings.append(finding | {"ok": True, "files": files, "erased": _report_erased(folder, stem)})
            if not json:
                say(f"{pin.name} version {pin.version} matches {LOCK_NAME}: {', '.join(files)}")
    ok = all(finding["ok"] for finding in findings)
    if json:
        print_json({"ok": ok, "datasets": findings})
    return 0 if ok else 1
