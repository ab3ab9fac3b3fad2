import re
from pathlib import Path

import pytest

from ax_evals.server.reference import pages
from ax_evals.server.registry import operations

DOCS = Path(__file__).parents[2] / "docs"
CASE = "split input expected tags metadata active"


def section(name):
    return re.search(rf"^### {name}\n.*?(?=^##)", pages()["reference-datasets.md"], re.MULTILINE | re.DOTALL)[0]


def test_the_pages_are_up_to_date():
    written = {path.name: path.read_text(encoding="utf-8") for path in DOCS.glob("reference-*.md")}
    assert written == pages(), "Run `make reference`"


def test_each_operation_is_described_once_and_each_link_has_its_heading():
    headings = []
    for text in pages().values():
        on_page = re.findall(r"^### (\w+)$", text.lower(), re.MULTILINE)
        assert set(re.findall(r"\]\(#(\w+)\)", text)) <= set(on_page)
        headings += re.findall(r"^### ([a-z_]+)$", text, re.MULTILINE)
    assert sorted(headings) == list(operations())


@pytest.mark.parametrize(
    ("name", "prefix", "fields"),
    [
        ("dataset_create", "values.", "name description metadata max_test_runs"),
        ("dataset_update", "values.", "name description metadata max_test_runs archived"),
        ("dataset_case_create", "values.", f"case_key {CASE}"),
        ("dataset_case_update", "values.", CASE),
        ("dataset_cases_upsert", "cases[].", f"case_key {CASE}"),
        ("dataset_publish", "values.", "version notes"),
    ],
)
def test_every_writable_field_is_listed(name, prefix, fields):
    assert re.findall(rf"^\| `{re.escape(prefix)}(\w+)`", section(name), re.MULTILINE) == fields.split()
