"""What an import tells its user: how each file was read, and which rows are bad."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from ax_evals.formats.cases.columns import ColumnMap

_MOST_COLUMNS = 100


@dataclass
class FileReport:
    file: str
    rows: int = 0
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The columns used, by role."""
    splits: Counter[str] = field(default_factory=Counter)
    hashed_keys: int = 0
    without_expected: int = 0
    notes: list[str] = field(default_factory=list)

    def add_columns(self, columns: ColumnMap) -> None:
        for role, names in columns.roles().items():
            self.columns[role] = list(dict.fromkeys([*self.columns.get(role, []), *names]))[:_MOST_COLUMNS]


class Problems:
    """Passes on each bad row as it is found. Neighbouring rows with the same problem make one line."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self.count = 0
        self._tell = tell
        self._pending: tuple[str, str] | None = None
        self._first = self._last = 0

    def add(self, file: str, line: int, problem: str) -> None:
        self.count += 1
        if self._pending != (file, problem):
            self.flush()
            self._pending, self._first = (file, problem), line
        self._last = line

    def flush(self) -> None:
        if self._pending:
            file, problem = self._pending
            lines = f"line {self._first}" if self._first == self._last else f"lines {self._first}-{self._last}"
            self._tell(f"{file} {lines}: {problem}")
            self._pending = None
