from ax_evals.cli.runs.significance import broken_is_noise, regressions


def compared(verdict, p_value, fixed=10, broken=30):
    return {"verdict": verdict, "p_value": p_value, "fixed": fixed, "broken": broken}


def test_each_regression_found_makes_the_next_easier_to_find():
    noisy = {name: compared("inconclusive", 0.5) for name in "xyz"}
    assert regressions({"a": compared("regressed", 0.014), "b": compared("regressed", 0.001), **noisy}) == ["b", "a"]
    assert regressions({"a": compared("regressed", 0.014), "b": compared("improved", 0.001), **noisy}) == []


def test_metrics_that_barely_changed_hide_no_regression():
    still = {name: compared("inconclusive", 1, 1, 1) for name in range(20)} | {
        "unpaired": compared("inconclusive", None, 0, 0)
    }
    assert regressions({"pass_rate": compared("regressed", 0.03125, 0, 6), **still}) == ["pass_rate"]


def test_broken_cases_are_noise_when_others_were_fixed_and_the_test_finds_nothing():
    assert broken_is_noise(compared("inconclusive", 0.8, 9, 11))
    assert not broken_is_noise(compared("inconclusive", 0.125, 0, 4))
    assert not broken_is_noise(compared("regressed", 0.002, 10, 30))
