"""The upload form's fields, as the options of `ax datasets import`."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from starlette.datastructures import FormData

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases.source import ImportOptions

USES = {
    "input": "Input",
    "expected": "Expected",
    "key": "Key",
    "split": "Split",
    "tags": "Tag",
    "ignore": "Leave out",
}
# What the form calls each of the command's flags.
_LABELS = {
    "--input": "Input",
    "--expected": "Expected",
    "--key": "Key",
    "--tag": "Tag",
    "--ignore split": "Leave out",
    "--ignore": "Leave out",
    "--rows": "Nested rows",
    "--split-column": "Split",
    "--split-ratio": "Shares",
    "--split": "Place the cases",
    "--columns": "Column names",
    "--encoding": "Text encoding",
    "--sheet": "Sheet",
}
_FLAG = re.compile("|".join(_LABELS))


@dataclass(frozen=True)
class Choices:
    # By column. Any other column is used as the importer sees fit.
    uses: dict[str, str]
    split: str
    ratio: str
    existing: str
    allow_split_change: bool
    sheet: str
    encoding: str
    column_names: str
    rows: str

    @classmethod
    def of(cls, form: FormData) -> "Choices":
        def text(name: str, default: str = "") -> str:
            return str(form.get(name, "")).strip() or default

        chosen = (str(value).partition(":") for value in form.getlist("use"))
        uses = {unquote(column): use for use, _, column in chosen if use in USES}
        if text("input_column"):
            uses[text("input_column")] = "input"
        return cls(
            uses=uses,
            split=text("split"),
            ratio=text("ratio", "70/15/15"),
            existing=text("existing", "keep"),
            allow_split_change="allow_split_change" in form,
            sheet=text("sheet"),
            encoding=text("encoding"),
            column_names=text("column_names"),
            rows=text("rows"),
        )

    def menu(self, column: str) -> tuple[list[tuple[str, str]], str]:
        """The options of a column's menu, and the chosen one. Quoted, any name survives the browser."""
        values = {use: f"{use}:{quote(column)}" for use in USES}
        options = [("", "Automatic"), *((values[use], label) for use, label in USES.items())]
        return options, values.get(self.uses.get(column, ""), "")

    def options(self) -> ImportOptions:
        return ImportOptions(
            key=self._only("key"),
            inputs=self._columns("input"),
            expected=self._columns("expected"),
            tags=self._columns("tags"),
            ignore=self._columns("ignore"),
            columns=[name.strip() for name in self.column_names.split(",")] if self.column_names else (),
            split=self.split or None,
            split_column=self._only("split"),
            split_ratio=None if self.split else self.ratio,
            encoding=self.encoding or None,
            sheet=self.sheet or None,
            rows=self.rows or None,
        )

    def _columns(self, use: str) -> list[str]:
        return [column for column, chosen in self.uses.items() if chosen == use]

    def _only(self, use: str) -> str | None:
        if len(columns := self._columns(use)) > 1:
            raise InvalidArgument(f"Only one column can be the {use}.")
        return next(iter(columns), None)


def in_form_words(message: str) -> str:
    return _FLAG.sub(lambda flag: f"“{_LABELS[flag[0]]}”", message)
