import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import psutil
import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible
from tests.support.cli import Ax
from tests.support.console import SignedIn, dataset_path, previewed
from tests.support.people import Visitor, notice
from tests.support.processes import Server, query, wait_until
from tests.support.request_role import refusal_after_waiting
from tests.support.tenants import Org, case
from tests.support.world import World, marked_places

SMALL = ("cases.csv", b"id,question,answer,split\na,Why?,Because,train\n")


def workbook(rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def choose(tab, name, content):
    tab.locator("[type=file]").set_input_files(
        {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    )


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def upload_path(api):
    return f"{dataset_path(api)}/upload"


def test_from_an_empty_organization_to_a_version_without_a_terminal(api, visitor, new_tab):
    tab = visitor.open(new_tab(viewport=PHONE))
    tab.get_by_role("link", name="Create your first agent").click()
    for subject in ("agent", "eval", "dataset"):
        if subject == "dataset":
            tab.get_by_role("link", name="New dataset").click()
        tab.get_by_role("heading", name=f"New {subject}").wait_for()
        tab.get_by_label("Name").fill(f"my {subject}")
        press(tab, f"Create {subject}")
    api = api.at(agent_id="my agent", eval_id="my eval", dataset_id="my dataset")

    tab.get_by_role("link", name="Upload a file").click()
    choose(
        tab,
        "質問.xlsx",
        workbook([["Question", "Answer", "Topic"], *([f"{n} + 1?", n + 1, "sums"] for n in range(40))]),
    )
    expect(tab.locator("#counts")).to_contain_text("40 new")
    expect(tab.locator(".use .badge")).to_have_text(["input", "expected", "metadata"])
    tab.get_by_label("Topic").select_option("Tag")
    press(tab, "Update the preview")
    expect(tab.locator(".use .badge")).to_have_text(["input", "expected", "tags"])
    assert_accessible(tab)
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert api.rows("dataset_cases") == []
    press(tab, "Import into the draft")

    tab.get_by_role("link", name="Upload another file").click()
    choose(tab, "fälle.csv", "Nr;Frage;Antwort\r\n1;Wie groß, etwa?;1,5 m\r\n".encode("utf-8-sig"))
    expect(tab.get_by_role("alert")).to_contain_text("Name the input column with “Input”")
    for column, use in {"Nr": "Key", "Frage": "Input", "Antwort": "Expected"}.items():
        tab.get_by_role("combobox", name=column).select_option(use)
    tab.get_by_label("Place the cases").select_option("validation")
    press(tab, "Update the preview")
    press(tab, "Import into the draft")
    expect(tab.get_by_text("Imported into the draft: 1 new, 0 replaced")).to_be_visible()

    tab.get_by_role("link", name="Review and publish").click()
    press(tab, "Publish version 1")
    expect(tab.get_by_role("status")).to_contain_text("Version 1 is published")
    cases = {row["case_key"]: row for row in api.rows("dataset_version_cases", version=1)}
    assert [cases["1"][name] for name in ("split", "input", "expected")] == ["validation", "Wie groß, etwa?", "1,5 m"]
    assert [row["tags"] for key, row in cases.items() if key != "1"] == [["sums"]] * 40
    assert all(api.record("dataset_get")["case_counts"].values())


def test_without_javascript_the_file_is_chosen_again(api, visitor, new_tab):
    api = api.with_dataset()
    tab = visitor.open(new_tab(java_script_enabled=False), upload_path(api))
    for button, words in (("Preview", "This import: 1 new"), ("Import into the draft", "Imported into the draft")):
        choose(tab, *SMALL)
        press(tab, button)
        expect(tab.get_by_text(words)).to_be_visible()
    assert len(api.rows("dataset_cases")) == 1


@pytest.mark.parametrize(
    "name", ["TruthfulQA_v1.csv", "gsm8k_test.jsonl", "pydantic_evals_time_range_v2.yaml", "HumanEval.jsonl.gz"]
)
def test_a_real_file_gives_the_same_version_as_the_command(server, api, visitor, real_data, name):
    path, uploaded, imported = real_data / "datasets" / name, api.with_dataset(), api.with_dataset()
    form = previewed(visitor, upload_path(uploaded), (name, path.read_bytes()))
    assert visitor.post(upload_path(uploaded), **form).status_code == 303
    ax = Ax(AX_URL=server.url, AX_TOKEN=api.token, AX_AGENT=imported.ids["agent_id"], AX_EVAL=imported.ids["eval_id"])
    ax("datasets", "import", path, "--dataset", imported.ids["dataset_id"], "--split-ratio", "70/15/15")
    assert uploaded.publish()["content_hash"] == imported.publish()["content_hash"]


def test_the_options_for_reading_reach_the_importer(api, visitor):
    parquet, path = io.BytesIO(), upload_path(api.with_dataset())
    write_parquet(Table.from_pydict({"question": Array(["Où?"], DataType.string())}), parquet)
    for file, choices in [
        (("a.parquet", parquet.getvalue()), {}),
        (("a.txt", "question\tanswer\nOù?\tIci\n".encode("utf-16")), {}),
        (("a.csv", "question\nOù?\n".encode("cp1252")), {"encoding": "cp1252"}),
        (("a.tsv", "Où?\tIci\n".encode()), {"column_names": "input, expected"}),
        (("a.json", '{"items": [{"text": "Où?"}]}'.encode()), {"input_column": "text"}),
        (("a.jsonl", '{"topic": "t", "qas": [{"question": "Où?"}]}\n'.encode()), {"rows": "qas"}),
        (("a.xlsx", workbook([["question"], ["Où?"]])), {"sheet": "Sheet"}),
    ]:
        page = visitor.post(path, file=file, split="train", **choices)
        assert (page.status_code, "<div>Où?</div>" in page.text) == (200, True), (file[0], notice(page))


def test_an_ended_session_loses_neither_the_file_nor_the_choices(server, api, visitor, tab):
    api = api.with_dataset()
    choose(visitor.open(tab, upload_path(api)), *SMALL)
    expect(tab.locator("#counts")).to_be_visible()
    tab.context.clear_cookies()
    press(tab, "Import into the draft")
    expect(tab.get_by_role("alert")).to_contain_text("not signed in")
    SignedIn(server, api.user_id).open(tab.context.new_page())
    press(tab, "Import into the draft")
    expect(tab.get_by_role("alert")).to_contain_text("try again")
    press(tab, "Import into the draft")
    expect(tab.get_by_text("Imported into the draft: 1 new")).to_be_visible()


def test_bad_rows_are_listed_by_their_lines_and_nothing_can_be_imported(api, visitor):
    api = api.with_dataset()
    bad_for_the_reader = b"id,question\na,Why?\nb,\na,Again\n"
    bad_for_the_server = b"id,question\n\na,Why?\n%b,Long key\n" % (b"k" * 600)
    for content, words in (
        (bad_for_the_reader, "line 3: the input is empty"),
        (bad_for_the_server, "line 4: case_key"),
    ):
        page = visitor.post(upload_path(api), file=("cases.csv", content))
        assert (page.status_code, words in page.text, "Import into" in page.text) == (400, True, False)


def test_only_what_was_previewed_is_imported_and_only_once(api, visitor):
    api = api.with_dataset([case("a"), case("b")])
    path = upload_path(api)
    assert "Replace them" in notice(visitor.post(path, file=SMALL))
    form = previewed(visitor, path, SMALL, existing="replace")
    for changed in (
        {"file": (SMALL[0], SMALL[1].replace(b"Why", b"How"))},
        {"existing": "sync"},
        {"use": "ignore:answer"},
    ):
        assert "changed after the preview" in notice(visitor.post(path, **form | changed))
    api.call("dataset_case_create", values=case("c"))
    assert "changed after the preview" in notice(visitor.post(path, **form))
    assert [row["input"] for row in api.rows("dataset_cases")] == ["question a", "question b", "question c"]

    form = previewed(visitor, path, SMALL, existing="sync")
    first, second = (visitor.post(path, **form).headers["location"] for _ in range(2))
    assert first == second
    assert "0 new, 1 replaced, 0 unchanged, 2 deactivated" in visitor.get(first).text


def test_an_edit_made_while_the_file_is_read_is_not_replaced(server, api, visitor):
    api = api.with_dataset([case("a")])
    path = upload_path(api)
    form = previewed(visitor, path, SMALL, existing="sync")
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(visitor.post, path, **form)
        children = psutil.Process(server.process.pid).children
        (parser,) = wait_until(lambda: [each for each in children() if "-P" in each.cmdline()], "the parser")
        parser.suspend()
        try:
            api.call("dataset_case_create", values=case("b"))
        finally:
            parser.resume()
    assert "changed after the preview" in notice(answer.result())
    assert [row["input"] for row in api.rows("dataset_cases")] == ["question a", "question b"]


def test_an_edit_that_the_import_waits_for_is_not_replaced(server, api, visitor):
    api = api.with_dataset([case("a")])
    path, answers = upload_path(api), []
    form = previewed(visitor, path, SMALL, existing="replace")
    edit = "update cases set active = false"
    assert refusal_after_waiting(server, api, edit, lambda: answers.append(visitor.post(path, **form))) is None
    assert [row["input"] for row in api.rows("dataset_cases", include_inactive=True)] == ["question a"]
    assert "changed after the preview" in notice(answers[0])
    assert "Import into the draft" in answers[0].text


def test_a_proxys_error_is_not_taken_to_mean_that_nothing_was_imported(api, visitor, tab):
    choose(visitor.open(tab, upload_path(api.with_dataset())), *SMALL)
    expect(tab.locator("#counts")).to_be_visible()
    tab.route("**/upload", lambda route: route.fulfill(status=503, body="<h1>No upstream</h1>"), times=1)
    press(tab, "Import into the draft")
    expect(tab.get_by_role("alert")).to_contain_text("error 503. The import may have gone through")
    press(tab, "Import into the draft")
    expect(tab.get_by_text("Imported into the draft: 1 new")).to_be_visible()


def test_a_preview_shows_no_hidden_content_even_from_the_file(server):
    world = World(server)
    admin, path = SignedIn(server, world.admin.user_id), upload_path(world.admin)
    stored = world.case("b-test")
    unplaced = {name: value for name, value in stored.items() if name != "split"}
    for row in (stored, world.case("new-test"), unplaced, stored | {"split": "train"}, case("b-test", "train")):
        page = admin.post(path, file=("cases.jsonl", json.dumps(row).encode()), existing="replace", ratio="100/0/0")
        assert ("The first cases" in page.text, marked_places(page.text)) == (True, set())
    assert "Let cases leave the test split" in notice(page)
    assert marked_places(server.log()) == set()


def test_a_file_is_read_only_for_someone_signed_in_and_never_as_code(server, api, visitor):
    path = visitor.placed(upload_path(api.with_dataset()))
    assert "not signed in" in notice(Visitor(server.url).post(path, file=SMALL))
    assert visitor.post(path, {"Origin": "https://x.example"}, file=SMALL).status_code == 403
    assert "Choose the file" in notice(visitor.post(path))
    assert "cannot read .py files" in notice(visitor.post(path, file=("yaml.py", b"raise SystemExit(1)")))
    for name in ("../../up.csv", "..", "語" * 300 + ".csv"):
        assert visitor.post(path, file=(name, SMALL[1])).status_code == 200


def test_another_replica_imports_and_neither_keeps_the_file(server, api, visitor, tmp_path):
    path = upload_path(api.with_dataset())
    with Server({"AX_DATABASE_URL": server.database_url, "TMPDIR": tmp_path}) as other:
        elsewhere = SignedIn(other, api.user_id)
        stored = query(server.database_url, "select count(*) from ax.sent_forms")
        form = previewed(elsewhere, path, SMALL)
        assert query(server.database_url, "select count(*) from ax.sent_forms") == stored
        process = psutil.Process(other.process.pid)
        assert process.children() == []
        assert [entry for entry in tmp_path.iterdir() if entry.name.startswith("tmp")] == []
    assert visitor.post(path, **form).status_code == 303


def test_a_file_past_a_limit_is_refused_and_the_server_goes_on():
    limits = {"AX_MAX_IMPORT_BYTES": 40_000_000, "AX_PARSE_MEMORY_BYTES": 80 * 2**20}
    wide_row = b'{"input": [%b0]}' % (b"[]," * 4_000_000)
    with Server(limits) as server:
        api = Org.create(server).user().with_dataset()
        visitor, path = SignedIn(server, api.user_id), upload_path(api)
        for content, limit in ((wide_row, "AX_PARSE_MEMORY_BYTES"), (b"\n" * 41_000_000, "AX_MAX_IMPORT_BYTES")):
            assert limit in notice(visitor.post(path, file=("cases.jsonl.gz", gzip.compress(content, 1))))
        assert visitor.post(path, file=SMALL).status_code == 200


def test_a_parser_that_runs_out_of_time_is_ended(server, api):
    with Server({"AX_DATABASE_URL": server.database_url, "AX_PARSE_TIMEOUT": 0.01}) as hasty:
        page = SignedIn(hasty, api.user_id).post(upload_path(api.with_dataset()), file=SMALL)
        assert "AX_PARSE_TIMEOUT" in notice(page)
        assert psutil.Process(hasty.process.pid).children() == []
