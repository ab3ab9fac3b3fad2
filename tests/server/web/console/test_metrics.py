from ax_evals.server.web.console.metrics import Metric, metrics_named


def test_a_rate_reads_as_none_or_all_only_if_it_is():
    shown = [Metric("pass_rate", True).show(rate) for rate in (0, 0.00001, 0.5625, 0.99999, 1, None)]
    assert shown == ["0.0%", "0.001%", "56.2%", "99.999%", "100.0%", "–"]


def test_a_change_has_its_sign():
    assert [Metric("pass_rate", True).show_change(delta) for delta in (0.04321, -0.0002, 0)] == ["+4.3", "−0.02", "0.0"]
    assert Metric("tokens", False).show_change(-1234.4) == "−1,234"


def test_a_grader_called_pass_rate_takes_the_name():
    assert metrics_named(["pass_rate"]) == [Metric("pass_rate", False)]
