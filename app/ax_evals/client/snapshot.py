"""The files of a pulled version: their exact bytes, and the hashes that they must add up to."""

from collections import Counter
from hashlib import sha256
from typing import Annotated

import msgspec

from ax_evals.client.lock import HashMismatch, Pin
from ax_evals.client.records import Case
from ax_evals.hashing import body_digest, canon, case_digest, content_digest, shown
from ax_evals.records.datasets import SPLITS


class _Row(Case, frozen=True, gc=False):
    """An erased case has no content, and in its place the digest that it had."""

    erased: bool | msgspec.UnsetType = msgspec.UNSET
    body_digest: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")] | msgspec.UnsetType = msgspec.UNSET


_decode = msgspec.json.Decoder(_Row).decode
_encode = msgspec.json.Encoder().encode


class SnapshotFile:
    """Hashes one file, line by line: the redacted file of all splits, or the revealed file of the test split."""

    def __init__(self, name: str, *, revealed: bool) -> None:
        self._name = name
        self._revealed = revealed
        self._splits = {split: sha256() for split in SPLITS}
        self._counts: Counter[str] = Counter()
        self._bytes = sha256()
        self.erased: list[str] = []

    @property
    def sha256(self) -> str:
        return self._bytes.hexdigest()

    def add(self, line: bytes) -> bytes:
        """Takes a snapshot row and returns it as the file spells it, whatever the server's spacing or redaction."""
        try:
            case = _decode(line)
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise self.mismatch(f"line {self._counts.total() + 1} is not a snapshot row") from None
        if case.split not in (("test",) if self._revealed else SPLITS):
            raise self.mismatch(f"line {self._counts.total() + 1} has the wrong split")
        self._counts[case.split] += 1
        if case.split == "test" and not self._revealed:
            spelled = _encode(
                {"case_key": case.case_key, "split": "test", "tags": case.tags, "redacted_held_out": True}
            )
        elif case.erased and case.body_digest:
            self._splits[case.split].update(
                case_digest(case.case_key, case.split, case.tags, bytes.fromhex(case.body_digest))
            )
            self.erased.append(case.case_key)
            row = {"case_key": case.case_key, "split": case.split, "tags": case.tags, "redacted_held_out": False}
            spelled = _encode(row | {"erased": True, "body_digest": case.body_digest})
        else:
            body = body_digest(canon(case.input), canon(case.expected), canon(case.metadata or {}))
            self._splits[case.split].update(case_digest(case.case_key, case.split, case.tags, body))
            spelled = _encode(case)
        spelled += b"\n"
        self._bytes.update(spelled)
        return spelled

    def check(self, pin: Pin) -> None:
        if set(pin.split_hashes) != set(SPLITS) or set(pin.case_counts) != set(SPLITS):
            raise self.mismatch("the lock does not list every split")
        digests = (bytes.fromhex(pin.split_hashes[split].removeprefix("sha256:")) for split in SPLITS)
        if shown(content_digest(*digests)) != pin.content_hash:
            raise self.mismatch("the split hashes do not add up to the content hash")
        for split in ("test",) if self._revealed else SPLITS:
            if self._counts[split] != pin.case_counts[split]:
                raise self.mismatch(f"it has {self._counts[split]:,} {split} cases, not {pin.case_counts[split]:,}")
            if (self._revealed or split != "test") and shown(self._splits[split].digest()) != pin.split_hashes[split]:
                raise self.mismatch(f"its {split} cases differ from those of version {pin.version}")
        # An erasure changes the file but not the cases' hashes, so a lock from before it still holds.
        if not self._revealed and not self.erased and self.sha256 != pin.file_sha256:
            raise self.mismatch("its SHA-256 is not the one in the lock")

    def mismatch(self, problem: str) -> HashMismatch:
        return HashMismatch(f"{self._name}: {problem}.")
