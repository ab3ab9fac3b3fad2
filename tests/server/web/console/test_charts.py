from hypothesis import example, given
from hypothesis import strategies as st

from ax_evals.server.web.console.charts import Scale, TrendChart


@given(st.lists(st.floats(-1e100, 1e100) | st.none(), max_size=4))
@example([0, -5e-324])
def test_a_scale_holds_its_values_with_a_few_ticks(values):
    scale = Scale.covering(values)
    assert 2 <= len(scale.ticks) <= 9
    assert all(0 <= scale.across(value) <= 100 for value in values if value is not None)


def point(run, cases, mean=0.5, version=1):
    return {"run_id": run, "cases_hash": cases, "version": version, "mean": mean, "ci_low": None, "ci_high": None}


def test_a_line_breaks_only_where_its_own_split_changed():
    overall = [point("c", "new", version=2), point("b", "old"), point("a", "old")]
    test = [point("c", "same", 1.0), point("b", "same"), point("a", "same", 0.0), point("too old", "same")]
    chart = TrendChart(overall, {"train": overall, "validation": [], "test": test})
    assert {split: [len(part.dots) for part in parts] for split, parts in chart.series.items()} == {
        "train": [2, 1],
        "test": [3],
    }
    assert chart.series["test"][0].line == "16.67,100.0 50.0,50.0 83.33,0.0"
    assert [(round(change.x), change.label) for change in chart.changes] == [(67, "v2")]
