import pytest

from ax_evals.client import DatasetVersion
from ax_evals.errors import FailedPrecondition, Unavailable
from tests.support.scripted_server import DROP, Reply

VERSION = {"id": "v", "dataset_id": "d", "version": 1, "has_snapshot": True, "revealed": False}
NO_HASHES = {"content_hash": None, "split_hashes": None, "case_counts": None}
LINES = b"".join(b'{"case_key":"%d","split":"train","input":"q"}\n' % number for number in range(5))


@pytest.fixture
def version(scripted_client):
    return DatasetVersion(scripted_client.dataset("a", "e", "d"), VERSION | NO_HASHES)


@pytest.mark.parametrize("cuts", [(0, 10), (100, 50), (90, 200)])
def test_a_broken_download_resumes_with_no_row_lost_or_repeated(scripted, version, cuts):
    scripted.script = [*(Reply(body=LINES, cut_after=cut) for cut in cuts), LINES]
    assert [case.case_key for case in version.cases()] == list("01234")


def test_a_download_that_never_ends_well_gives_no_case(scripted, version):
    scripted.otherwise = lambda request: LINES[:-3]
    with pytest.raises(Unavailable):
        next(version.cases())


def test_a_hidden_case_is_an_error_before_any_case_is_run(scripted, version):
    scripted.otherwise = lambda request: LINES + b'{"case_key":"z","split":"test","redacted_held_out":true}\n'
    with pytest.raises(FailedPrecondition, match="RecordReveal"):
        next(version.cases())
    assert len(list(version.cases(allow_redacted=True))) == 6


def test_a_retried_import_is_sent_whole_again(scripted, version):
    counts = dict.fromkeys(("created", "updated", "unchanged", "deactivated", "skipped"), 1)
    scripted.script = [DROP, {"record": counts}]
    assert version.dataset.import_lines(lambda: iter(LINES.splitlines(keepends=True))).created == 1
    assert [request.body for request in scripted.requests] == [LINES, LINES]


def test_a_retried_start_names_the_same_run(scripted, version):
    scripted.script = [DROP, {"record": {"id": "r", "name": "n"}}]
    version.start_run()
    first, second = (request.json["values"]["name"] for request in scripted.requests)
    assert first == second
