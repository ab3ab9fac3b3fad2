from tests.support.paired import dataset, results
from tests.support.tenants import case


def test_a_cases_own_fields_come_only_when_named_and_visible(api):
    api = dataset(api, ["train", "test"], lambda n: ["t"])
    api.run(results("ff") + results("p", trial=2))
    assert not any(row.keys() & {"input", "expected", "tags"} for row in api.rows("eval_results"))
    shown = {"input": "question k00", "expected": "answer k00", "tags": ["t"], "redacted_held_out": False}
    assert api.rows("eval_results", fields=["input", "expected", "tags"]) == [
        {"case_key": "k00", "trial": 1, **shown},
        {"case_key": "k00", "trial": 2, **shown},
        {"case_key": "k01", "trial": 1, "redacted_held_out": True},
    ]
    rows = api.revealing().rows("eval_results", failing=True, fields=["input"])
    assert [row["input"] for row in rows] == ["question k00", "question k01"]


def test_large_inputs_end_a_page_and_none_is_lost(api):
    api = api.with_dataset([case(f"k{n:02}", input="i" * 20_000) for n in range(7)], publish=True)
    api.run(results("f" * 7))
    assert len(api.post("eval_results", fields=["input"]).content) < 45_000
    assert [len(row["input"]) for row in api.rows("eval_results", fields=["input"])] == [20_000] * 7


def test_a_long_trace_pages_whole_and_stays_hidden_from_others(org):
    api = dataset(org.user(), ["test"]).revealing()
    run = api.run(results("f", events=[{"type": "step", "data": f"é{n}"} for n in range(1000)]))
    where, seen, token = {"run_id": run["id"], "case_key": "k00"}, [], None
    while token != "":
        page = api.call("eval_result_detail", **where, page_size=200, events_page_token=token)
        seen, token = seen + [event["data"] for event in page["events"]], page["eventsNextPageToken"]
    assert seen == [f"é{n}" for n in range(1000)]
    assert org.user().at(**api.ids).refusal("eval_result_detail", **where).code == "FailedPrecondition"
