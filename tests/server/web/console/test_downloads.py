import csv
import io
import json

from tests.support.cli import Ax
from tests.support.console import dataset_path
from tests.support.tenants import case

FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", "\n=1", "  =1", "＝1"]


def rows(visitor, api):
    download = visitor.get(f"{dataset_path(api)}/download?format=csv")
    assert download.content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(download.content.decode("utf-8-sig"), newline="")))


def test_no_cell_starts_a_formula(api, visitor):
    api = api.with_dataset([case(text, input=text, expected=text, tags=[text]) for text in FORMULAS])
    found = rows(visitor, api)
    assert sorted(row["case_key"] for row in found) == sorted(
        json.dumps(text) if "\r" in text else f"'{text}" for text in FORMULAS
    )
    assert all(row["case_key"] == row["input"] == row["expected"] and row["tags"][0] == "[" for row in found)


def test_other_values_come_out_whole(api, visitor):
    values = {'a, "b"\nc\u2028': 'a, "b"\nc\u2028', "1-1": "1-1", -5: "-5", 2**70: str(2**70), False: "false"}
    api = api.with_dataset([case(f"k{n}", input=value) for n, value in enumerate(values)])
    assert [row["input"] for row in rows(visitor, api)] == list(values.values())


def test_a_download_spans_chunks_and_any_name_makes_a_safe_filename(api, visitor):
    api = api.with_dataset([case(f"k{n:04}") for n in range(2100)])
    renamed = {"expected_updated_at": api.record("dataset_get")["updated_at"], "values": {"name": '../語"\r\nx: y'}}
    api.call("dataset_update", **renamed)
    assert [row["case_key"] for row in rows(visitor, api)] == [f"k{n:04}" for n in range(2100)]
    headers = visitor.get(f"{dataset_path(api)}/download").headers
    assert headers["content-disposition"] == (
        "attachment; filename=\"x-y-draft.jsonl\"; filename*=UTF-8''%E8%AA%9E-x-y-draft.jsonl"
    )


def test_a_browser_saves_a_download_under_a_japanese_name(api, visitor, tab):
    api = api.with_dataset([case("k")], publish=True)
    api.call("dataset_update", expected_updated_at=api.record("dataset_get")["updated_at"], values={"name": "質問集"})
    visitor.open(tab, f"{dataset_path(api)}/versions")
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download version 1 as CSV").click()
    assert download.value.suggested_filename == "質問集-v1.csv"


def test_a_download_imports_unchanged(api, visitor, tmp_path):
    values = ["-5", -5, "5", 5.0, None, "", "'=1", "a\r\nb", {"b": [1], "a": None}, '{"a": 1}']
    cases = [case(f"k{n}", input=value, expected=value, metadata={"m": value}) for n, value in enumerate(values)]
    api = api.with_dataset([*cases, case("hidden", "test", tags=["a,b"])])
    (tmp_path / "draft.csv").write_bytes(visitor.get(f"{dataset_path(api)}/download?format=csv").content)
    ax = Ax(AX_URL=api.url, AX_TOKEN=api.token, AX_AGENT=api.ids["agent_id"], AX_EVAL=api.ids["eval_id"])
    counts = ax("datasets", "import", tmp_path / "draft.csv", "--dataset", api.ids["dataset_id"], "--json").json
    assert (counts["unchanged"], counts["skipped"], counts["created"]) == (len(values), 1, 0)
