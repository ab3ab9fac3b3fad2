from unittest import mock

import psutil
import pytest

from ax_evals.client import Client, DatasetVersion
from ax_evals.errors import FailedPrecondition, Unavailable
from tests.support.scripted_server import DROP, Reply
from tests.support.tenants import case

VERSION = {"id": "v", "dataset_id": "d", "version": 1, "has_snapshot": True, "revealed": False}
NO_HASHES = {"content_hash": None, "split_hashes": None, "case_counts": None}
LINES = b"".join(b'{"case_key":"%d","split":"train","input":"q"}\n' % number for number in range(5))


@pytest.fixture
def version(scripted_client):
    return DatasetVersion(scripted_client.dataset("a", "e", "d"), VERSION | NO_HASHES)


@pytest.mark.parametrize("cuts", [(0, 10), (100, 50), (90, 200)])
def test_a_broken_download_resumes_with_no_row_lost_or_repeated(scripted, version, cuts):
    scripted.script = [*(Reply(body=LINES, cut_after=cut) for cut in cuts), LINES]
    assert b"".join(version.export()) == LINES


def test_a_download_that_never_ends_well_is_an_error(scripted, version):
    scripted.otherwise = lambda request: LINES[:-3]
    with pytest.raises(Unavailable):
        list(version.export())


def test_a_hidden_case_is_an_error_before_any_case_is_run_and_no_case_touches_the_disk(api):
    at = api.with_dataset([*(case(f"{number:03}") for number in range(250)), case("z", "test")], publish=True)
    with Client(at.url, token=at.token) as client:
        version = client.dataset(*at.ids.values()).version()
        for split in (None, "test"):
            with pytest.raises(FailedPrecondition, match="RecordReveal"):
                next(version.cases(split))
        assert len(list(version.cases("train"))) == 250
        assert [each.input for each in version.cases(allow_redacted=True)][-2:] == ["question 249", None]
        version.reveal()
        files = set(psutil.Process().open_files())
        with mock.patch("os.open", side_effect=AssertionError), mock.patch("io.open", side_effect=AssertionError):
            cases = version.cases()
            first = next(cases)
        assert set(psutil.Process().open_files()) <= files
        assert [each.expected for each in (first, *cases)][::250] == ["answer 000", "answer z"]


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
