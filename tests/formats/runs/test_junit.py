import pytest

from ax_evals.formats.runs.read import read_log


@pytest.fixture
def read(tmp_path):
    def read(tests, encoding="utf-8"):
        path = tmp_path / "report.xml"
        path.write_text(f'<testsuites><testsuite name="s">{tests}</testsuite></testsuites>', encoding)
        [run] = read_log(path)
        return list(run.samples())

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_outcomes(read, encoding):
    samples = read(
        """<testcase classname="m" name="a" time="1,234.5"><system-out>é</system-out></testcase>
        <testcase classname="m" name="b" time="0,25"><failure message="1 != 2"/></testcase>
        <testcase classname="m" name="b"><error>no fixture</error></testcase>
        <testsuite name="inner"><testcase name="c"><skipped/></testcase></testsuite>""",
        encoding,
    )
    assert [(case.key, result["trial"], result["status"], result.get("latency_ms")) for case, result in samples] == [
        ("m::a", 1, "passed", 1_234_500),
        ("m::b", 1, "failed", 250),
        ("m::b", 2, "error", None),
        ("inner::c", 1, "skipped", None),
    ]
    assert (samples[0][1]["output"], samples[2][1]["error"]) == ("é", "no fixture")
    assert samples[1][1]["assertions"] == [{"grader": "junit", "passed": False, "message": "1 != 2"}]


@pytest.mark.parametrize(
    ("group", "name"),
    [("m", "test_capital[{}]"), ("m", "TestCapital/{}"), ("m", "{} is the capital"), ("says {} here", "test")],
)
def test_parameters_and_titles_are_hashed_in_the_key(read, group, name):
    tests = (f'<testcase classname="{group}" name="{name}"/>'.format(city) for city in ("Paris", "Rome"))
    paris, rome = (case.key for case, _ in read("".join(tests)))
    assert paris != rome
    assert "Paris" not in paris


def test_a_case_key_property_names_the_case(read):
    [(case, _)] = read('<testcase name="t"><properties><property name="case_key" value="k1"/></properties></testcase>')
    assert case.key == "k1"
