import json

import pytest

from ax_evals.errors import InvalidArgument
from ax_evals.formats.cases.source import ImportOptions
from ax_evals.formats.cases.upload import Upload


class Reader:
    """Reads files given as name and content, the way `ax datasets import` does before it sends them."""

    def __init__(self, folder):
        self.folder = folder
        self.problems = []

    def files(self, files, **options):
        for name, content in files.items():
            (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        self.problems.clear()
        with Upload(ImportOptions(**options), self.problems.append) as self.upload:
            self.upload.read([(self.folder / name).relative_to(self.folder) for name in files])
            return [json.loads(line) for line in b"".join(self.upload.chunks()).splitlines()]

    def __call__(self, name, content, **options):
        return self.files({name: content}, **{"split": "train"} | options)

    def rows(self, *rows, **options):
        return self("cases.jsonl", "\n".join(map(json.dumps, rows)), **options)

    def refusal(self, name, content, **options):
        """Everything that the user is told."""
        with pytest.raises(InvalidArgument) as refused:
            self(name, content, **options)
        return "\n".join([*self.problems, refused.value.message])

    def row_refusal(self, *rows, **options):
        return self.refusal("cases.jsonl", "\n".join(map(json.dumps, rows)), **options)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader(tmp_path)
