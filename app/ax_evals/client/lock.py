"""`ax.lock`: ids and hashes only. It names no server, so it can never steer where credentials go."""

import re
from hashlib import sha256
from pathlib import Path
from typing import Annotated

import msgspec

from ax_evals.client.files import replacing
from ax_evals.errors import AxError, FailedPrecondition, NotFound
from ax_evals.hashing import canon

LOCK_NAME = "ax.lock"
LOCK_FORMAT = 1

Uuid = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")]
Hash = Annotated[str, msgspec.Meta(pattern="^sha256:[0-9a-f]{64}$")]

_NOT_IN_FILE_NAMES = re.compile(r"[^\w.-]|^[.-]|\.(?=test$)|\.$", re.IGNORECASE)
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_MAX_NAME_BYTES = 120


class HashMismatch(AxError):
    """Files, a lock or a version are not what they should be."""


class Pin(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    org_id: Uuid
    agent_id: Uuid
    eval_id: Uuid
    dataset_id: Uuid
    version: Annotated[int, msgspec.Meta(gt=0)]
    content_hash: Hash
    split_hashes: dict[str, Hash]
    case_counts: dict[str, int]
    file_sha256: str
    pin_sha256: str = ""

    def sealed(self) -> "Pin":
        """A copy that carries a digest of its other fields, so that an offline check notices an edited number or id."""
        fields = msgspec.structs.asdict(self) | {"pin_sha256": ""}
        return msgspec.structs.replace(self, pin_sha256=sha256(canon(fields)).hexdigest())


class Lock(msgspec.Struct, forbid_unknown_fields=True):
    lock_format: int
    datasets: dict[str, Pin]
    """By the name of the dataset's file, without `.jsonl`."""

    def pin(self, name: str) -> Pin:
        if name in self.datasets:
            return self.datasets[name]
        for pin in self.datasets.values():
            if name in (pin.name, pin.dataset_id):
                return pin
        raise NotFound(f"{LOCK_NAME} does not pin {name!r}. It pins: {', '.join(self.datasets) or 'nothing'}.")

    def stem_for(self, name: str, dataset_id: str) -> str:
        """The dataset's file name. It survives a rename, and differs from every other's in more than letter case."""
        for stem, pin in self.datasets.items():
            if pin.dataset_id == dataset_id:
                return stem
        stem = file_stem(name)
        if stem.casefold() in map(str.casefold, self.datasets):
            return f"{stem}-{dataset_id[-8:]}"
        return stem


def file_stem(name: str) -> str:
    """A name that stays inside its folder on any system, and is never taken for another dataset's test file."""
    stem = _NOT_IN_FILE_NAMES.sub("_", name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore"))
    return f"_{stem}" if _WINDOWS_DEVICE.fullmatch(stem) else stem


def read_lock(folder: Path, *, missing_ok: bool = False) -> Lock:
    path = folder / LOCK_NAME
    try:
        lock = msgspec.json.decode(path.read_bytes(), type=Lock)
    except FileNotFoundError:
        if missing_ok:
            return Lock(LOCK_FORMAT, {})
        raise NotFound(f"There is no {path}. Pin a dataset with `ax datasets pull --dataset NAME`.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HashMismatch(f"{path} is damaged ({error}). Restore it from version control.") from None
    if lock.lock_format != LOCK_FORMAT:
        raise FailedPrecondition(f"{path} has format {lock.lock_format}, which this release of ax cannot read.")
    for stem in lock.datasets:
        if not stem or _NOT_IN_FILE_NAMES.search(stem) or _WINDOWS_DEVICE.fullmatch(stem):
            raise HashMismatch(f"{path} is damaged ({stem!r} is not a file name). Restore it from version control.")
    return lock


def write_lock(folder: Path, lock: Lock) -> None:
    with replacing(folder / LOCK_NAME) as file:
        file.write(msgspec.json.format(msgspec.json.encode(lock, order="deterministic"), indent=2) + b"\n")
