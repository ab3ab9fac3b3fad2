"""A folder of pulled datasets: `ax.lock`, and the files under `datasets/`."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import cast

import msgspec

from ax_evals.client.client import Client
from ax_evals.client.connection import Connection
from ax_evals.client.dataset import DatasetVersion
from ax_evals.client.files import remove_unfinished, replacing
from ax_evals.client.lock import LOCK_NAME, HashMismatch, Pin, read_lock, write_lock
from ax_evals.client.snapshot import SnapshotFile
from ax_evals.errors import FailedPrecondition, PermissionDenied
from ax_evals.records.catalog import Eval

_IGNORE_RULE = b"*.test.jsonl"
_LONGEST_LINE = 2**26

Advance = Callable[[float], None]


def _quietly(cases: float) -> None:
    pass


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.removed: list[Path] = []
        self.erased: dict[Path, list[str]] = {}
        """The keys of the erased cases in each file that was pulled or verified."""

    def redacted_file(self, stem: str) -> Path:
        return self.path / "datasets" / f"{stem}.jsonl"

    def test_file(self, stem: str) -> Path:
        return self.path / "datasets" / f"{stem}.test.jsonl"

    def pull(
        self, version: DatasetVersion, *, reveal: bool = False, reason: str | None = None, advance: Advance = _quietly
    ) -> dict[str, Pin]:
        """Downloads a version and pins it. Nothing is replaced until every hash is right."""
        pin = _describe(version)
        lock = read_lock(self.path, missing_ok=True)
        stem = lock.stem_for(pin.name, pin.dataset_id)
        self._refuse_foreign_files(stem, pinned=stem in lock.datasets, reveal=reveal)
        with ExitStack() as staged:
            snapshot = self._download(staged, version, self.redacted_file(stem), advance, revealed=False)
            pin = msgspec.structs.replace(pin, file_sha256=snapshot.sha256).sealed()
            snapshot.check(pin)
            if reveal:
                self._download_test(staged, version, stem, reason, advance).check(pin)
        lock = read_lock(self.path, missing_ok=True)  # another pull may have added to it meanwhile
        lock.datasets[stem] = pin
        write_lock(self.path, lock)
        if not reveal:
            self._remove_test_file(stem)
        return {stem: pin}

    def restore(
        self, client: Client, *, reveal: bool = False, reason: str | None = None, advance: Advance = _quietly
    ) -> dict[str, Pin]:
        """Downloads what the lock pins, and leaves the lock as it is."""
        pins = read_lock(self.path).datasets
        versions = {stem: client.open_pin(pin) for stem, pin in pins.items()}
        with ExitStack() as staged:
            for stem, pin in pins.items():
                self._refuse_foreign_files(stem, pinned=True, reveal=reveal)
                self._download(staged, versions[stem], self.redacted_file(stem), advance, revealed=False).check(pin)
            for stem, pin in pins.items() if reveal else ():
                self._download_test(staged, versions[stem], stem, reason, advance).check(pin)
        for stem in () if reveal else pins:
            self._remove_test_file(stem)
        return pins

    def verify(self, stem: str, pin: Pin, advance: Advance = _quietly) -> list[Path]:
        """Raises `HashMismatch`, or returns the files that it checked."""
        if not self.redacted_file(stem).exists():
            raise HashMismatch(f"{self.redacted_file(stem)} is missing. Restore it with `ax datasets pull`.")
        paths = [path for path in (self.redacted_file(stem), self.test_file(stem)) if path.exists()]
        for path in paths:
            snapshot = SnapshotFile(str(path), revealed=path == self.test_file(stem))
            self.erased[path] = snapshot.erased
            with path.open("rb") as file:
                for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
                    if snapshot.add(line) != line:
                        hint = " (its line endings are CRLF)" if line.endswith(b"\r\n") else ""
                        raise snapshot.mismatch(f"line {number} is not as it was pulled{hint}")
                    advance(1)
            snapshot.check(pin)
        if pin != pin.sealed():
            raise HashMismatch(
                f"{self.path / LOCK_NAME}: the pin of {stem} was edited. Pin a version with "
                "`ax datasets pull --dataset NAME --version N`."
            )
        return paths

    def _download(
        self, staged: ExitStack, version: DatasetVersion, path: Path, advance: Advance, *, revealed: bool
    ) -> SnapshotFile:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = staged.enter_context(replacing(path, private=revealed))
        snapshot = SnapshotFile(f"The download of {path.name}", revealed=revealed)
        self.erased[path] = snapshot.erased
        for chunk in version.export("test" if revealed else None, redact=not revealed):
            lines = chunk.splitlines()
            file.write(b"".join(map(snapshot.add, lines)))
            advance(len(lines))
        file.flush()  # so that a full disk shows before anything is moved into place
        return snapshot

    def _download_test(
        self, staged: ExitStack, version: DatasetVersion, stem: str, reason: str | None, advance: Advance
    ) -> SnapshotFile:
        version.reveal(reason)
        ignore_file = self.test_file(stem).with_name(".gitignore")
        rules = ignore_file.read_bytes().splitlines() if ignore_file.exists() and not ignore_file.is_symlink() else []
        if rules[-1:] != [_IGNORE_RULE]:  # last, so that no later rule undoes it
            with replacing(ignore_file) as file:
                file.write(b"\n".join([*(rule for rule in rules if rule != _IGNORE_RULE), _IGNORE_RULE, b""]))
        return self._download(staged, version, self.test_file(stem), advance, revealed=True)

    def _refuse_foreign_files(self, stem: str, *, pinned: bool, reveal: bool) -> None:
        """Refuses to replace a file that no pull wrote: it may be the user's only copy of the test cases."""
        paths = [] if pinned else [self.redacted_file(stem)]
        for path in [*paths, self.test_file(stem)] if reveal else paths:
            if path.exists() and not _was_pulled(path):
                raise FailedPrecondition(f"{path} was not written by a pull. Move it, or choose a folder with --out.")

    def _remove_test_file(self, stem: str) -> None:
        remove_unfinished(self.test_file(stem))
        if (path := self.test_file(stem)).exists() and _was_pulled(path):
            path.unlink()
            self.removed.append(path)


def _was_pulled(path: Path) -> bool:
    with path.open("rb") as file:
        lines = [line for _ in range(2) if (line := file.readline(_LONGEST_LINE))]
    return not lines or any(b'"redacted_held_out":' in line for line in lines)


def _describe(version: DatasetVersion) -> Pin:
    """The version's pin. The hash of its file is filled in after the download."""
    info, client, dataset = version.info, version.client, version.dataset
    if not (info["has_snapshot"] and info["content_hash"] and info["split_hashes"] and info["case_counts"]):
        raise FailedPrecondition(f"Version {info['version']} has no snapshot, so there are no cases to pull.")
    eval = client.record("eval_get", Eval, **dataset.eval_address)
    return Pin(
        name=dataset.get()["name"],
        org_id=_org_id(client, dataset.eval_address.get("org_id")),
        agent_id=eval["agent_id"],
        eval_id=eval["id"],
        dataset_id=info["dataset_id"],
        version=info["version"],
        content_hash=info["content_hash"],
        split_hashes=cast(dict[str, str], info["split_hashes"]),
        case_counts=cast(dict[str, int], info["case_counts"]),
        file_sha256="",
    )


def _org_id(client: Connection, org: str | None) -> str:
    caller = client.whoami()
    if org is None and caller["current_organization"]:
        return caller["current_organization"]["id"]
    for membership in caller["organizations"]:
        if org and (org == membership["name"] or org.lower() == membership["id"]):
            return membership["id"]
    raise PermissionDenied(f"You are not in the organization {org!r}." if org else "You are in no organization.")
