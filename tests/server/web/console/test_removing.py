import re

import pytest
from playwright.sync_api import expect

from ax_evals.server.identity import operator
from tests.support.browser import assert_accessible
from tests.support.console import SignedIn, dataset_path, eval_path, text_of
from tests.support.people import confirm, leads_to, notice
from tests.support.tenants import as_operator
from tests.support.world import World


@pytest.fixture
def world(server):
    return World(server)


@pytest.fixture
def admin(server, world):
    return SignedIn(server, world.admin.user_id)


def test_after_an_erasure_every_page_says_so(server, world, admin, tab):
    api, dataset = world.admin, dataset_path(world.admin)
    admin.open(tab, f"{dataset}/case?key=a-train").get_by_role("link", name="Erase").click()
    tab.get_by_label("Reason").fill("The customer asked")
    assert_accessible(tab)
    tab.get_by_role("button", name="Erase this case").click()
    assert "open input a-train" in admin.get(dataset).text
    confirm(tab)
    expect(tab.get_by_role("status")).to_contain_text("has been erased")

    api.call("dataset_cases_erase", case_keys=["b-test", "f-test", "e-train"], reason="Asked")
    api.call("dataset_cases_upsert", cases=[world.case("e-train") | {"input": "anew"}], overwrite=True)
    api.revealing(1)
    base, run = (world.runs[name]["id"] for name in ("base", "candidate"))
    of_run, pair = f"{eval_path(api)}/runs/{run}", f"base={base}&run={run}"
    naming = [dataset + page for page in ("", "/case?key=a-train", "/case?key=b-test", "/publish", "/versions/1")]
    naming += [f"{dataset}/versions/2/{page}" for page in ("case?key=a-train", "changes")]
    naming += [f"{dataset}/download?format=csv"]
    naming += [of_run, f"{of_run}/result?key=a-train", f"{eval_path(api)}/compare?{pair}"]
    naming += [f"{eval_path(api)}/side-by-side?runs={base},{run}"]
    site = admin.crawl() | {path: admin.get(path) for path in naming}
    assert {path: page.status_code for path, page in site.items() if page.status_code >= 400} == {}
    assert [path for path in naming if "Erased" not in site[path].text] == []
    old_content = re.compile(r"(open|marker)[ _]\w+ (a-train|b-test|f-test)|json-nonetype|>None<")
    assert [path for path, page in site.items() if old_content.search(page.text)] == []
    assert "has been erased" in notice(admin.get(f"{dataset}/new?from_run={run}&key=a-train"))
    assert "has been erased" in notice(admin.post(f"{of_run}/review", result="a-train", verdict="pass"))
    for kind in ("csv", "jsonl"):
        download = admin.get(f"{dataset}/download?format={kind}").content
        assert "0 new, 0 replaced" in text_of(admin.post(f"{dataset}/upload", file=(f"draft.{kind}", download)))

    fields = ["input", "expected", "output", "error"]
    across = api.rows("eval_side_by_side", run_ids=[base, run])[0]
    for row in (
        api.rows("eval_compare", base_run_id=base, run_id=run, fields=[*fields, "base_output"])[0],
        api.rows("eval_results", run_id=run, fields=fields)[0],
        api.call("eval_result_samples", run_id=run, case_keys=["a-train"])["samples"][0],
        across,
        *across["cells"],
    ):
        assert (row["erased"], row.keys() & {*fields, "base_output"}) == (True, set())


def test_deleting_says_what_will_go_and_needs_the_name(server, world, admin):
    path, name = f"{dataset_path(world.admin)}/delete", world.names["dataset_id"]
    assert "with: 6 cases 3 versions 4 runs" in text_of(admin.get(path))
    assert "only an admin can delete it" in text_of(SignedIn(server, world.user().user_id).get(path))
    assert "not its name" in notice(admin.post(path, name_again="other"))
    assert "Confirm that it is you" in admin.post(path, name_again=name, confirm_password="").text
    assert len(world.admin.rows("dataset_list")) == 1
    assert leads_to(admin.post(path, name_again=name)) == eval_path(world.admin)
    assert world.admin.rows("dataset_list") == []


def test_a_run_is_renamed_and_what_a_deleted_person_did_reads_well(server, world, admin):
    person = world.user().revealing(1)
    run = person.run([world.result("a-train")], name="theirs")
    person.call("eval_labels_record", run_id=run["id"], labels=[{"case_key": "a-train", "passed": True}])
    path = f"{eval_path(world.admin)}/runs/{run['id']}"
    assert "@example.com</small>" in admin.get(f"{path}/agreement").text
    as_operator(server, operator.delete_user, person.user_id)
    assert "Another run" in notice(admin.post(f"{path}/settings", name=world.runs["base"]["name"]))
    admin.post(f"{path}/settings", name="ours")
    assert "<title>ours" in admin.get(path).text
    for page in (path, f"{path}/result?key=a-train", f"{path}/agreement", "/admin/audit"):
        text = text_of(admin.get(page))
        assert ("omeone who has left" in text, "None" in text) == (True, False), page
