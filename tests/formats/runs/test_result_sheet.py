import openpyxl
import pytest

from ax_evals.errors import InvalidArgument
from ax_evals.formats.runs.logs import LogOptions
from ax_evals.formats.runs.read import read_log

SHEET = "ID,Passed,Output,Exact Match,Latency ms,Notes\n007,TRUE,Bogotá,0.5,412,\nb,FALSE,12,,1388.5,slow\n"
RESULTS = [
    ("007", {"status": "passed", "output": "Bogotá", "scores": {"exact_match": 0.5}, "latency_ms": 412}),
    (
        "b",
        {
            "status": "failed",
            "output": "12",
            "scores": {},
            "latency_ms": 1388.5,
            "events": [{"type": "columns", "data": {"Notes": "slow"}}],
        },
    ),
]


def read(path, **options):
    [run] = read_log(path, LogOptions(**options))
    return [(case.key, result) for case, result in run.samples()]


@pytest.fixture
def saved(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "results.csv").write_text(text, encoding)
        return tmp_path / "results.csv"

    return saved


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "Results of the night\n\n" + SHEET,
        SHEET.replace(",", ";").replace(".", ","),
        SHEET.replace("TRUE", "Pass").replace("FALSE", "0").replace("0.5", "50%").replace(",,", ",N/A,"),
        SHEET.replace("1388.5", '"1,388.5"').replace("Latency ms", "Latency (ms)"),
    ],
)
def test_a_sheet_as_people_save_it(saved, text):
    assert read(saved(text)) == RESULTS


def test_a_workbook_and_another_encoding(saved, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(SHEET.splitlines()[0].split(","))
    workbook.active.append(["007", True, "Bogotá", 0.5, 412])
    workbook.active.append(["b", False, 12, None, 1388.5, "slow"])
    workbook.save(tmp_path / "results.xlsx")
    assert read(tmp_path / "results.xlsx") == read(saved(SHEET, "cp1252"), encoding="cp1252") == RESULTS


def test_a_sheet_may_have_scores_alone_and_cases_known_by_their_input(saved):
    [run] = read_log(saved("question,answer,ground truth,f1,error\nCapital?,Oslo,Lima,0,\nRiver?,,Nile,,timeout\n"))
    assert [(case.input, case.expected, result) for case, result in run.samples()] == [
        ("Capital?", "Lima", {"status": "completed", "output": "Oslo", "scores": {"f1": 0}}),
        ("River?", "Nile", {"status": "error", "error": "timeout", "scores": {}}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,age\nAda,3\n", "needs a header row, with case_key or input"),
        ("id,input,expected\na,q,a\n", "no column holds results"),
        ("id,passed,answer\na,yes,Lima\n", "'answer' could be the agent's or the right one"),
        ("id,passed,latency\na,yes,1.5\n", "not known to be in milliseconds"),
        ('id,passed,latency_ms\na,yes,"1,234"\n', "line 2: 'latency_ms' has a comma that could mark"),
        ("id;f1;latency_ms\na;0,5;1.412\n", "line 2: 'latency_ms' has a point, but other cells have a decimal comma"),
        ("id,passed\na,yes\nb,0.2\n", "line 3: status must be one of"),
        ("id,f1\na,1\nb,0\nc,good\n", "line 4: 'f1' is not a number"),
        ("id,passed,f1\na,yes,1\nb,no\n", "line 3: the row has 2 of the 3 columns"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(InvalidArgument, match=message):
        read(saved(text))
