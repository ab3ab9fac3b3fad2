from hypothesis import given
from hypothesis import strategies as st

from ax_evals.server.web.console.formats import dollars, number, p_value, percent


def test_rounding_keeps_what_a_number_means():
    scores = (0.9996, 0.9999, 1, 0, 4.9996, 0.123456, -0.99996, 1234.4, 0.1 + 0.7 + 0.2)
    assert list(map(number, scores)) == ["0.9996", "0.9999", "1", "0", "4.9996", "0.123", "-0.99996", "1,234", "1"]
    assert [percent(1 / 300), percent(1 / 3000), percent(0.9996)] == ["0.3%", "0.03%", "99.96%"]
    assert [p_value(0.0496), p_value(0.0504), p_value(0.0031507)] == ["0.0496", "0.0504", "0.003"]
    assert list(map(dollars, (0, 0.05, 0.012345, 2e-7, 12.5))) == ["$0.00", "$0.05", "$0.0123", "$0.0000002", "$12.50"]


@given(st.integers(2, 10**9).flatmap(lambda cases: st.integers(1, cases - 1).map(lambda some: some / cases)))
def test_some_cases_never_read_as_none_or_all(rate):
    assert 0 < float(number(rate)) < 1
    assert 0 < float(percent(rate).removesuffix("%")) < 100
