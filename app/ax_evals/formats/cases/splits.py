"""Split names as people write them, and placing new cases by a ratio."""

import math
from hashlib import sha256

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases.columns import plain

_SPELLINGS = {
    "train": ("train", "training"),
    "validation": ("validation", "val", "valid", "dev", "development"),
    "test": ("test", "testing", "holdout", "heldout"),
}
_BY_SPELLING = {spelling: split for split, spellings in _SPELLINGS.items() for spelling in spellings}


def find_split(spelling: str) -> str | None:
    return _BY_SPELLING.get(spelling) or _BY_SPELLING.get(plain(spelling))


def split_option(spelling: str) -> str:
    if (split := find_split(spelling)) is None:
        raise InvalidArgument(f"--split is train, validation or test, not {spelling!r}.")
    return split


class SplitRatio:
    """A key's split depends on the key and the ratio alone. That must hold across releases."""

    def __init__(self, text: str) -> None:
        try:
            shares = [float(share) for share in text.split("/")]
        except ValueError:
            shares = []
        total = sum(shares)
        if len(shares) != 3 or min(shares) < 0 or not (math.isclose(total, 100) or math.isclose(total, 1)):
            raise InvalidArgument("--split-ratio is train/validation/test, adding up to 100, such as 70/15/15.")
        self._train_below = shares[0] / total
        self._validation_below = (shares[0] + shares[1]) / total

    def place(self, key: str) -> str:
        point = int.from_bytes(sha256(b"split:" + key.encode()).digest()[:6]) / 2**48
        return "train" if point < self._train_below else "validation" if point < self._validation_below else "test"
