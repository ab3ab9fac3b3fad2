import json
from typing import get_type_hints

import pytest

from ax_evals import client
from ax_evals.errors import Internal
from ax_evals.records import datasets
from ax_evals.records.envelopes import Page

KEY = {"case_key": "a", "split": "test"}


def test_the_records_with_attributes_have_the_declared_fields():
    assert get_type_hints(client.ImportCounts) == get_type_hints(datasets.ImportCounts)
    of_erased_rows = {"erased", "body_digest"}  # A harness is never given such a row.
    assert get_type_hints(client.Case).keys() == get_type_hints(datasets.SnapshotRow).keys() - of_erased_rows


def test_a_checked_record_is_a_plain_dict_that_keeps_a_newer_servers_fields(scripted, scripted_client):
    row = {"added_later": 1} | KEY
    scripted.otherwise = lambda request: {"record": row, "rows": [row], "nextPageToken": ""}
    for record in (
        scripted_client.record("any", datasets.CaseKey),
        *scripted_client.rows("any", datasets.CaseKey),
        *scripted_client.call("any", Page[datasets.CaseKey])["rows"],
    ):
        assert type(record) is dict
        assert json.dumps(record) == json.dumps(row)


@pytest.mark.parametrize("row", [{"split": "test"}, KEY | {"case_key": 1}])
def test_a_record_of_another_shape_is_an_error_that_names_the_field(scripted, scripted_client, row):
    scripted.otherwise = lambda request: {"record": row, "rows": [row], "nextPageToken": ""}
    with pytest.raises(Internal, match=r"any_get.*case_key"):
        scripted_client.record("any_get", datasets.CaseKey)
    with pytest.raises(Internal, match=r"any_list.*case_key"):
        list(scripted_client.rows("any_list", datasets.CaseKey))
    assert scripted_client.record("any_get") == row
