import io
import json

from arro3.core import Array, DataType, Table
from arro3.io import infer_json_schema, read_json, write_parquet


def parquet(table):
    file = io.BytesIO()
    write_parquet(table, file, compression="snappy")
    return file.getvalue()


def of_rows(rows):
    lines = "\n".join(map(json.dumps, rows)).encode()
    return parquet(read_json(io.BytesIO(lines), infer_json_schema(io.BytesIO(lines))))


def test_it_gives_the_same_cases_as_its_json(read):
    rows = [
        {"answer": {"start": [n], "text": ["é"]}, "id": f"q{n}", "level": n / 2, "question": str(n), "tags": ["t"]}
        for n in range(200)
    ]
    assert read("train.parquet", of_rows(rows)) == read("no-suffix", of_rows(rows)) == read.rows(*rows)


def test_what_json_cannot_hold_is_missing_or_named(read):
    columns = {
        "question": Array(["q"], DataType.string()),
        "level": Array([float("nan")], DataType.float64()),
        "image": Array([b"\x89PNG"], DataType.binary()),
        "__index_level_0__": Array([7], DataType.int64()),
    }
    file = parquet(Table.from_pydict(columns))
    assert "line 1: 'image' holds binary data" in read.refusal("cases.parquet", file)
    assert read("cases.parquet", file, ignore=["image"])[0]["metadata"] == {"level": None}


def test_two_columns_of_one_name_are_refused(read):
    columns = [Array([text], DataType.string()) for text in "qab"]
    file = parquet(Table.from_arrays(columns, names=["input", "answer", "answer"]))
    assert "more than one column is named 'answer'" in read.refusal("cases.parquet", file)


def test_a_damaged_file_and_one_that_unpacks_past_the_limit_are_refused(read, monkeypatch):
    file = of_rows([{"question": "x" * 10_000}] * 500)
    for damaged in (file[:-20], file[:4] + file[-30:], b"version https://git-lfs"):
        assert "not a readable Parquet file" in read.refusal("cases.parquet", damaged)
    monkeypatch.setenv("AX_MAX_IMPORT_BYTES", "1000000")
    assert len(file) < 100_000
    assert "past the import limit" in read.refusal("cases.parquet", file)
