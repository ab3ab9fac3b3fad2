import pytest

from ax_evals.formats.keys import hashed_key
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


@pytest.fixture
def report(tmp_path):
    def report(suites, root="<testsuites>"):
        (tmp_path / "report.xml").write_text(f"{root}{suites}</testsuites>")
        [run] = read_log(tmp_path / "report.xml")
        return run

    return report


def entry(name, inside="", group="m", **attributes):
    more = " ".join(f'{attribute}="{value}"' for attribute, value in attributes.items())
    return f'<testcase classname="{group}" name="{name}" {more}>{inside}</testcase>'


def suite(name, *inside, counts=""):
    return f'<testsuite name="{name}" {counts}>{"".join(inside)}</testsuite>'


def properties(**values):
    return "<properties>" + "".join(f'<property name="{n}" value="{v}"/>' for n, v in values.items()) + "</properties>"


def outcomes(run):
    return [(case.key, result["trial"], result["status"]) for case, result in run.samples()]


FAILURE, ERROR = "<failure/>", "<error/>"


@pytest.mark.parametrize(
    ("root", "name", "counts"),
    [
        ("<testsuites>", "pytest", 'tests="9"'),
        ('<testsuites name="pytest tests">', "renamed", 'tests="9"'),
        ("<testsuites>", "renamed", 'tests="4"'),
    ],
)
def test_pytests_reruns_are_not_passes(report, root, name, counts):
    tests = [entry("wrong"), entry("flaky"), entry("wrong"), entry("flaky"), entry("wrong", FAILURE)]
    tests += [entry("teardown", FAILURE), entry("teardown", ERROR), entry("setup"), entry("setup", ERROR)]
    run = report(suite(name, *tests, counts=counts), root)
    statuses = {"wrong": "failed", "flaky": "passed", "teardown": "failed", "setup": "error"}
    assert outcomes(run) == [(f"m::{name}", 1, status) for name, status in statuses.items()]
    assert ["count once: 4. Of these, 1 passed" in note for note in run.notes] == [True]


def test_pytest_reports_that_were_merged_give_trials(report):
    run = report(suite("pytest", entry("a")) + suite("pytest", entry("a", FAILURE)))
    assert outcomes(run) == [("m::a", 1, "passed"), ("m::a", 2, "failed")]


@pytest.mark.parametrize(
    ("counts", "note"),
    [('tests="3"', "counts 3 tests where it lists 1"), ('errors="1"', "counts 1 failures and errors where it lists 0")],
)
def test_counts_that_disagree_with_the_list_are_pointed_out(report, counts, note):
    assert note in report(suite("s", entry("a"), counts=counts)).notes[0]
    assert note in report(suite("s", entry("a")), f"<testsuites {counts}>").notes[0]


def test_nodes_tests_are_read_at_every_depth_and_told_apart_by_their_suites(report):
    def node(name, inside=""):
        return entry(name, inside, "test")

    refunds = suite("refunds", node("answers"), suite("late", node("answers"), node("waits")), counts='tests="2"')
    suites = [refunds, suite("shipping", node("answers", FAILURE))]
    top = node("greets", FAILURE) + node("plans", '<skipped type="todo"/>' + FAILURE)
    run = report(top + "".join(suites))
    keys, trials, statuses = zip(*outcomes(run), strict=True)
    assert statuses == ("failed", "skipped", "passed", "passed", "passed", "failed")
    assert (len(set(keys)), set(trials), run.notes) == (6, {1}, [])
    assert {"test::greets", "test::waits"} < set(keys)
    assert "refunds" not in str(keys)
    assert set(outcomes(report(top + "".join(reversed(suites))))) == set(outcomes(run))


def jest(title, inside="", **attributes):
    return entry(title, inside, title, **attributes)


@pytest.mark.parametrize(
    ("names", "files", "by_order"), [("ab", ("", ""), False), ("aa", ("a.js", "b.js"), False), ("aa", ("", ""), True)]
)
def test_one_title_in_two_of_jests_files_is_two_cases(report, names, files, by_order):
    run = report(
        suite(names[0], jest(" answers", file=files[0]), jest(" alone"))
        + suite(names[1], jest(" answers", FAILURE, file=files[1]))
    )
    first, alone, second = outcomes(run)
    assert (first[0] != second[0], first[1:], second[1:]) == (True, (1, "passed"), (1, "failed"))
    assert alone[0] == hashed_key(" alone:: alone")
    assert bool(run.notes) == by_order


def test_jests_todo_is_not_a_pass_and_its_repeats_are_not_reruns(report):
    tests = [jest("s a", time="0.1"), jest("s a", FAILURE, time="0"), jest("s later", time="0")]
    run = report(suite("s", *tests, counts='tests="2"'))
    assert [outcome[1:] for outcome in outcomes(run)] == [(1, "passed"), (2, "failed"), (1, "skipped")]


@pytest.mark.parametrize(
    "suites",
    [
        suite("refunds", jest("refunds refund-1")),
        suite("refunds", jest("refunds late ones refund-1")),
        suite("undefined", jest(" refund-1")),
        suite("other", jest("refund-1 is answered")),
        suite("a.test.ts", entry("refunds &gt; late &gt; refund-1", group="a.test.ts")),
        suite("a.test.ts", entry("refund-1 &gt; is answered", group="a.test.ts")),
        suite("refunds", entry("refund-1", group="test")),
        suite("refund-1", entry("is answered", group="test")),
    ],
)
def test_a_case_key_in_or_on_a_describe_block_is_looked_up(report, suites):
    [(case, _)] = report(suites).samples()
    assert "refund-1" in case.aliases


def test_a_number_is_a_key_only_as_a_whole_title(report):
    (sentence, _), (title, _) = report(suite("sums", jest("sums 1 + 2 is 3"), jest("sums 3"))).samples()
    assert ("3" in sentence.aliases, "3" in title.aliases) == (False, True)


def test_recorded_properties_give_output_scores_and_cost(report):
    recorded = properties(
        output="Lima", cost_usd=0.01, tokens=12, scores="{'exact': True}", score_f1=0.5, score_bleu="nan", score="high"
    )
    run = report(suite("pytest", entry("a", recorded + "<system-out>noise</system-out>")))
    [(_, result)] = run.samples()
    assert result == result | {"output": "Lima", "cost_usd": 0.01, "tokens": 12, "scores": {"exact": 1, "f1": 0.5}}
    assert run.notes == ["The property 'score' was left out where it does not hold plain numbers."]
