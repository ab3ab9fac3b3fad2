"""Where the results of a log wait on disk, if none of them can be read until all have been seen."""

import marshal
import weakref
from array import array
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

from ax_evals.errors import InvalidArgument
from ax_evals.formats.unpack import limit_setting

LIMIT_VARIABLE = "AX_MAX_LOG_RESULTS"

_DEFAULT_LIMIT = 200_000
_NAME_BYTES_A_RESULT = 200
# A small log stays in memory, so that one command can take more logs than a process can open files.
_IN_MEMORY_BYTES = 2**18


class Spool:
    """A list of JSON values in an unnamed file. Their number and names do cost memory, so it limits both."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._limit = limit_setting(LIMIT_VARIABLE, _DEFAULT_LIMIT, "results")
        self._name_bytes = 0
        self._offsets = array("Q", [0])
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, value: Any) -> int:
        """Returns the value's place."""
        self.check_count(len(self) + 1, "results")
        self._file.seek(self._offsets[-1])
        self._offsets.append(self._offsets[-1] + self._file.write(marshal.dumps(value)))
        return len(self) - 1

    def check_count(self, count: int, what: str) -> None:
        if count > self._limit:
            raise self._too_large(f"{self._limit:,} {what}")

    def count_names(self, *names: str) -> None:
        """For texts that stay in memory until the import ends."""
        self._name_bytes += sum(len(name) * (1 if name.isascii() else 4) for name in names)
        if self._name_bytes > (limit := self._limit * _NAME_BYTES_A_RESULT):
            raise self._too_large(f"{limit:,} bytes of test names")

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, place: int) -> Any:
        self._file.seek(self._offsets[place])
        return marshal.loads(self._file.read(self._offsets[place + 1] - self._offsets[place]))

    def __iter__(self) -> Iterator[Any]:
        return (self[place] for place in range(len(self)))

    def _too_large(self, limit: str) -> InvalidArgument:
        return InvalidArgument(
            f"{self._source} has more than {limit}. Import it in parts, or raise {LIMIT_VARIABLE} "
            f"({self._limit:,}) if there is the memory for it."
        )
