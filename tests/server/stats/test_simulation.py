"""The hardest settings of `python -m bench.verdicts`, with fewer repeats."""

import pytest

from bench.verdicts.simulation import Setting, Simulation
from bench.verdicts.tags import Tagged

SETTINGS = [
    Setting("pass", 10, (3, 3), 0.8, varied=True),
    Setting("pass", 20, (1, 10), 0.95),
    Setting("pass", 50, (10, 1), 0.95, varied=True),
    Setting("pass", 500, (1, 1), 0.5),
    Setting("score", 30, (3, 3), 0.95, varied=True),
    Setting("score", 30, (1, 10), 0.95, varied=True),
    Setting("latency", 20, (1, 10), varied=True),
]
each_setting = pytest.mark.parametrize("setting", SETTINGS, ids=str)


@each_setting
def test_equal_agents_seldom_get_a_verdict(setting):
    found = Simulation(setting, 3000).compare()
    assert max(found["regressed"], found["improved"]) <= 0.035


@each_setting
def test_intervals_cover_the_truth(setting):
    simulation = Simulation(setting, 1500)
    assert simulation.compare(0.2)["covered"] >= 0.93
    assert simulation.compare(0.1, "outright")["covered"] >= 0.93


@pytest.mark.parametrize("cases", [10, 20, 100])
@pytest.mark.parametrize("trials", [2, 5, 10])
def test_a_high_rate_over_several_trials_is_covered(cases, trials):
    assert Simulation(Setting("pass", cases, (trials, trials), 0.95, varied=True), 2000).mean_coverage() >= 0.93


@each_setting
def test_a_gate_of_five_graders_passes_equal_agents_and_catches_a_collapse(setting):
    assert Simulation(setting, 2000).gate_failures(5) <= 0.05
    assert Simulation(setting, 300).gate_failures(5, 9 if setting.kind == "latency" else 0.9) >= 0.95


@pytest.mark.parametrize(
    "tagged",
    [Tagged(3, 2, 1, 1, other_graders=4), Tagged(4, 6, 1, 0), Tagged(4, 50, 0.4, 0), Tagged(1, 50, 1, 0, trials=3)],
    ids=str,
)
def test_flaky_small_tags_seldom_fail_the_gate(tagged):
    assert tagged.failures(4000) <= 0.05


@pytest.mark.parametrize(
    "tagged",
    [Tagged(3, 1, 0.4, 0.4), Tagged(4, 10, 0.4, 0.4), Tagged(4, 50, 0.1, 0.1), Tagged(2, 50, 0.1, 0.1, trials=3)],
    ids=str,
)
def test_the_collapse_of_a_small_tag_fails_the_gate(tagged):
    assert tagged.failures(500, collapse=True) >= 0.95


@each_setting
def test_twenty_equal_runs_are_tied(setting):
    assert Simulation(setting, 400).false_leads(20) <= 0.06
