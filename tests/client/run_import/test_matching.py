from hypothesis import given, settings
from hypothesis import strategies as st

from ax_evals.client import Case
from ax_evals.client.run_import.matching import VersionIndex, Wanted, match
from ax_evals.formats.keys import KeyMaker
from ax_evals.formats.runs.logs import LoggedCase


def matched(version, *logged):
    cases = [
        LoggedCase(identity=n, label=f"row {n}", key=key, input_forms=[given], expected=expected)
        for n, (key, given, expected) in enumerate(logged)
    ]
    return match({case.identity: Wanted.of(case) for case in cases}, VersionIndex(version))


def visible(key, given, expected=None):
    return Case(key, "train", input=given, expected=expected)


def hidden(key):
    return Case(key, "test", redacted_held_out=True)


def test_by_key_else_by_input():
    version = [visible("a", "old wording"), visible("b", "second"), hidden("c")]
    matches = matched(version, ("a", "new wording", None), ("2", "second", None), ("c", "?", None), ("d", "?", None))
    assert matches.keys == {0: "a", 1: "b", 2: "c"}
    assert (matches.input_differs, matches.unchecked, matches.unmatched) == (["a"], ["c"], ["row 3"])


def test_row_numbers_of_a_shuffled_log_do_not_put_results_on_the_wrong_cases():
    matches = matched([visible("1", "first"), visible("2", "second")], ("1", "second", None), ("2", "first", None))
    assert matches.keys == {0: "2", 1: "1"}


def test_only_a_real_difference_in_the_expected_answer_is_reported():
    version = [visible("a", {"n": "1"}, "144"), visible("b", "b", "Yes"), visible("c", "c", 2**60 + 1)]
    matches = matched(version, ("a", {"n": 1}, 144), ("b", "b", [" Yes"]), ("c", "c", 2**60))
    assert (matches.input_differs, matches.expected_differs) == ([], ["c"])


@settings(derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=20))
def test_a_dataset_without_ids_matches_row_for_row_with_repeats_hidden_or_not(rows):
    maker = KeyMaker()
    keys = [maker.key_for(text) for text, _ in rows]
    version = [hidden(key) if hide else visible(key, text) for key, (text, hide) in zip(keys, rows, strict=True)]
    matches = matched(version, *((str(n), text, None) for n, (text, _) in enumerate(rows)))
    assert matches.keys == dict(enumerate(keys))
