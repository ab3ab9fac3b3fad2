"""How each operation is called. A label is an operation's name, then perhaps a comma and what is special."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from ax_evals.server.core.operation import Operation
from ax_evals.server.registry import operations
from bench.caller import Transport, read
from bench.data import GRADERS, Row
from bench.everything.site import VERSION, Site, edited, unique
from bench.measure import Call
from bench.wire import Reply, WrongAnswer
from tests.support.oauth import Flow

Arguments = Callable[[Site], Row]


@dataclass(frozen=True)
class Entry:
    """`arguments` may call the server to set things up. For a write it is asked again before every call."""

    arguments: Arguments = lambda _: {}
    # Whether the work is in proportion to the dataset or run.
    grows: bool = False
    holds: Callable[[Site, Any], object] = lambda _, answer: answer.get("rows", True)


def given(**arguments: Any) -> Arguments:
    return lambda _: arguments


def _named(prefix: str) -> Arguments:
    return lambda _: {"values": {"name": unique(prefix)}}


def _described(subject: str) -> Arguments:
    return lambda site: {
        "expected_updated_at": site.caller.record(f"{subject}_get")["updated_at"],
        "values": {"description": unique("description")},
    }


def _case_update(site: Site) -> Row:
    case = site.caller.record("dataset_case_get", id=site.a_case["id"])
    values = {field: site.a_case[field] for field in ("input", "metadata")} | {"expected": unique("answer")}
    return {"id": case["id"], "expected_updated_at": case["updated_at"], "values": values}


def _publish_edits(site: Site) -> Row:
    site.edit()
    return {"values": {"version": site.next_version()}}


def _new_version(site: Site) -> Row:
    return {
        "version": site.caller.record("dataset_version_register", values={"version": site.next_version()})["version"]
    }


def _pages(name: str, filters: dict[str, Row], **query: Any) -> dict[str, Entry]:
    """Full pages: the first, the last, and the first under each filter."""

    def last(site: Site) -> Row:
        return query | {"page_size": 50, "page_token": site.token_of_last_page(name, **query)}

    variants = {name: given(**query, page_size=50), f"{name}, last page": last}
    variants |= {f"{name}, {label}": given(**query | extra, page_size=50) for label, extra in filters.items()}
    return {
        label: Entry(arguments, holds=lambda _, page: len(page["rows"]) == 50) for label, arguments in variants.items()
    }


def _a_result(site: Site) -> Row:
    return {"case_key": site.a_case["case_key"]}


def _new_client(site: Site) -> Row:
    return {"values": {"name": unique("client"), "kind": "service", "scopes": ["evals:read"], "role": "viewer"}}


def a_client(site: Site) -> Row:
    return {"client_id": site.caller.record("client_create", **_new_client(site))["client_id"]}


def new_invitation(_: Site) -> Row:
    return {"values": {"email": f"{unique('invited')}@example.com"}}


def _new_token(_: Site) -> Row:
    return {"values": {"name": unique("token"), "scopes": ["evals:read"]}}


def _id_of(subject: str, new: Arguments) -> Arguments:
    return lambda site: {f"{subject}_id": site.caller.record(f"{subject}_create", **new(site))["id"]}


def _connect_app(site: Site) -> Row:
    Flow(site.person).tokens()
    return {"app_id": site.caller.call("app_list")["rows"][0]["id"]}


def _listing(create: str, new: Arguments) -> Entry:
    """Of a list that would otherwise be empty."""
    return Entry(lambda site: site.caller.call(create, **new(site)) and {})


_BY_SPLIT = {"by split": {"split": "validation"}}

CASE_PAGES = {
    **_pages("dataset_cases", _BY_SPLIT),
    **_pages("dataset_version_cases", _BY_SPLIT | {"old version": {"version": 1}}, version=VERSION),
    **_pages("eval_results", _BY_SPLIT | {"by status": {"status": "failed"}}, run_id="candidate"),
}

OPERATIONS: dict[str, Entry] = {
    "whoami": Entry(),
    "agent_list": Entry(),
    "agent_get": Entry(),
    "agent_create": Entry(_named("agent")),
    "agent_update": Entry(_described("agent")),
    "eval_list": Entry(),
    "eval_get": Entry(),
    "eval_create": Entry(_named("eval")),
    "eval_update": Entry(_described("eval")),
    "dataset_list": Entry(),
    "dataset_get": Entry(),
    "dataset_create": Entry(_named("dataset")),
    "dataset_update": Entry(_described("dataset")),
    "dataset_delete": Entry(lambda site: {"dataset_id": site.new_dataset(filled=True).ids["dataset_id"]}, grows=True),
    **CASE_PAGES,
    "dataset_cases, by key": Entry(_a_result),
    "dataset_cases, by tag": Entry(given(tag="billing")),
    "dataset_cases, search that finds nothing": Entry(
        given(query="no such words"), grows=True, holds=lambda _, page: not page["rows"]
    ),
    "dataset_case_get": Entry(lambda site: {"id": site.a_case["id"]}),
    "dataset_case_create": Entry(lambda site: {"values": site.new_cases(1)[0]}),
    "dataset_case_update": Entry(_case_update),
    "dataset_cases_upsert, 10 changed": Entry(
        lambda site: {"cases": edited(site.cases[:10], 1), "overwrite": True},
        holds=lambda _, answer: answer["record"]["updated"] == 10,
    ),
    "dataset_cases_import": Entry(
        lambda site: {"dataset_id": site.new_dataset().ids["dataset_id"], "lines": site.lines},
        grows=True,
        holds=lambda site, answer: answer["record"]["created"] == site.shape.cases,
    ),
    "dataset_cases_import, synced again": Entry(
        lambda site: {"lines": site.lines, "sync": True},
        grows=True,
        holds=lambda site, answer: answer["record"]["unchanged"] > 0.9 * site.shape.cases,
    ),
    "dataset_cases_export": Entry(
        given(version=VERSION), grows=True, holds=lambda site, rows: len(rows) == site.shape.cases
    ),
    "dataset_version_case_get": Entry(lambda site: {"version": VERSION, "case_key": site.a_case["case_key"]}),
    "dataset_case_keys": Entry(given(version=VERSION, page_size=1000)),
    "dataset_publish, 1% changed": Entry(_publish_edits, grows=True),
    "dataset_draft_restore, 1% changed": Entry(
        lambda site: {"dataset_id": site.edited_dataset().ids["dataset_id"], "version": 1},
        grows=True,
        holds=lambda site, answer: answer["record"]["restored"] == len(site.cases[::100]),
    ),
    "dataset_versions": Entry(),
    "dataset_version_find": Entry(),
    "dataset_version_get": Entry(lambda site: {"id": site.caller.record("dataset_version_find")["id"]}),
    "dataset_version_register": Entry(lambda site: {"values": {"version": site.next_version()}}),
    "dataset_reveal": Entry(_new_version),
    "dataset_reveals": Entry(),
    "dataset_diff": Entry(
        given(from_version=1, to_version=VERSION),
        grows=True,
        holds=lambda site, page: page["counts"]["changed"] == len(site.cases[::100]),
    ),
    "dataset_diff, to the draft": Entry(given(from_version=1), grows=True, holds=lambda _, page: page["counts"]),
    "dataset_check": Entry(grows=True, holds=lambda _, page: page["counts"]["split_overlap"] == 0),
    "eval_runs": Entry(given(page_size=50)),
    "eval_runs, by metadata": Entry(given(page_size=50, metadata={"branch": "main"})),
    "eval_runs, by a status that none has": Entry(given(status="cancelled"), holds=lambda _, page: not page["rows"]),
    "eval_run_get": Entry(holds=lambda site, got: got["record"]["summary"]["all"]["cases"] == site.shape.cases),
    "eval_trend": Entry(given(page_size=50)),
    "eval_trend, one grader and split": Entry(given(page_size=50, grader=GRADERS[1], split="test")),
    "eval_results, latest run": Entry(),
    "eval_results_export": Entry(
        given(run_id="candidate"), grows=True, holds=lambda site, rows: len(rows) >= site.shape.cases
    ),
    "eval_result_get": Entry(_a_result, holds=lambda _, got: got["record"]["input"]),
    "eval_result_detail": Entry(
        lambda site: _a_result(site) | {"page_size": 50}, holds=lambda _, got: len(got["events"]) == 2
    ),
    "eval_compare": Entry(
        given(base_run_id="base"), grows=True, holds=lambda site, got: got["comparison"]["n"] == site.shape.cases
    ),
    "eval_compare, by grader": Entry(given(base_run_id="base", grader=GRADERS[1]), grows=True),
    "eval_compare, with the previous run and inputs": Entry(
        given(run_id="candidate", fields=["input", "output"]), grows=True
    ),
    "eval_leaderboard": Entry(
        given(run_ids=["base", "candidate"]), grows=True, holds=lambda _, got: got["ranked"] == 2
    ),
    "eval_side_by_side": Entry(given(run_ids=["base", "candidate"], page_size=50)),
    "eval_run_latest": Entry(holds=lambda _, got: got["record"]),
    "eval_run_latest, as a base": Entry(
        given(run_id="candidate"), holds=lambda _, got: got["record"]["name"] == "base"
    ),
    "eval_failures": Entry(given(run_id="candidate"), grows=True),
    "eval_overview": Entry(),
    "eval_result_samples": Entry(lambda site: {"case_keys": site.keys[:5]}, holds=lambda _, answer: answer),
    "eval_result_trials": Entry(_a_result),
    "agent_delete": Entry(_id_of("agent", _named("agent"))),
    "eval_delete": Entry(_id_of("eval", _named("eval"))),
    "eval_run_rename": Entry(lambda site: {"run_id": site.new_run(0).ids["run_id"], "name": unique("run")}),
    "dataset_cases_erase": Entry(
        lambda site: {
            "dataset_id": site.new_dataset(filled=True).ids["dataset_id"],
            "case_keys": site.keys[:1],
            "reason": "Asked for",
        },
        grows=True,
    ),
    "eval_labels_record": Entry(
        lambda site: {"labels": [{"case_key": site.keys[0], "passed": True, "comment": unique("comment")}]},
        holds=lambda _, answer: answer["record"]["recorded"] == 1,
    ),
    "eval_label_categories": Entry(holds=lambda _, answer: "categories" in answer),
    "eval_review_queue": Entry(),
    "eval_review_next": Entry(holds=lambda _, answer: answer["record"]),
    "eval_agreement": Entry(given(run_id="candidate"), holds=lambda _, answer: answer["agreement"]),
    "eval_run_create": Entry(lambda _: {"values": {"version": VERSION, "name": unique("run")}}),
    "eval_results_record, 100 results": Entry(
        lambda site: {"run_id": site.new_run(0).ids["run_id"], "results": list(site.results(100))},
        holds=lambda _, answer: answer["record"]["recorded"] == 100,
    ),
    "eval_run_finish": Entry(lambda site: {"run_id": site.new_run(site.shape.cases).ids["run_id"]}, grows=True),
    "eval_run_delete": Entry(lambda site: {"run_id": site.new_run(site.shape.cases).ids["run_id"]}, grows=True),
    "organization_get": Entry(),
    "organization_update": Entry(given(values={"own_clients_only": False})),
    "audit_list": Entry(),
    "audit_list, by action": Entry(given(action="version_published")),
    "member_list": Entry(),
    "member_update": Entry(lambda site: {"member_id": site.new_member()[1], "values": {"role": "viewer"}}),
    "member_remove": Entry(lambda site: {"member_id": site.new_member()[1]}),
    "invitation_create": Entry(new_invitation),
    "invitation_list": _listing("invitation_create", new_invitation),
    "invitation_revoke": Entry(_id_of("invitation", new_invitation)),
    "token_create": Entry(_new_token),
    "token_list": Entry(),
    "token_revoke": Entry(_id_of("token", _new_token)),
    "app_list": Entry(lambda site: _connect_app(site) and {}),
    "app_revoke": Entry(_connect_app),
    "client_create": Entry(_new_client),
    "client_list": _listing("client_create", _new_client),
    "client_rotate": Entry(a_client),
    "client_revoke": Entry(a_client),
}


NOT_CALLED = {"organization_switch": "No token may call it. It is timed as the console's form /account/organization."}


def operation_of(label: str) -> Operation:
    return operations()[label.partition(",")[0]]


def transports(label: str) -> list[Transport]:
    return ["MCP", "HTTP"] if operation_of(label).tool else ["HTTP"]


def call_of(label: str, site: Site, transport: Transport) -> Call:
    name, entry = operation_of(label).name, OPERATIONS[label]

    def check(reply: Reply) -> None:
        answer = read(name, transport, reply)
        if not entry.holds(site, answer):
            raise WrongAnswer(f"{label} answered {answer!r:.500}")

    return Call(site.caller.prepare(name, transport, **entry.arguments(site)), check)


def rounds_of(label: str, site: Site, transport: Transport) -> Iterator[Iterable[Call]]:
    while True:
        call = call_of(label, site, transport)
        yield [call] if operation_of(label).writes else repeat(call)
