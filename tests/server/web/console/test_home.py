import json
import shlex

from playwright.sync_api import expect

from tests.support.browser import assert_accessible
from tests.support.processes import run_ax


def test_an_empty_organization_shows_commands_that_work(server, api, visitor, new_tab, tmp_path):
    tab = visitor.open(new_tab(permissions=["clipboard-read", "clipboard-write"]))
    expect(tab.get_by_text(f"{server.url}/mcp", exact=True)).to_be_visible()
    assert_accessible(tab)
    commands = []
    for name in ("Copy the import commands", "Copy the run command"):
        tab.get_by_role("button", name=name).click()
        expect(tab.get_by_role("button", name=name)).to_have_text("Copied")
        commands += tab.evaluate("navigator.clipboard.readText()").splitlines()
    assert commands[0] == f"ax login {server.url}"

    # As a spreadsheet has it, with no keys and no splits.
    rows = [(f"What is {n} + 1?", n + 1) for n in range(30)]
    (tmp_path / "cases.csv").write_text("Question,Answer\n" + "".join(f"{q},{a}\n" for q, a in rows), "utf-8-sig")
    (tmp_path / "results.jsonl").write_text("\n".join(json.dumps({"input": q, "status": "passed"}) for q, _ in rows))
    env = {"AX_URL": server.url, "AX_TOKEN": api.token} | dict(pair.split("=") for pair in commands[1].split()[1:])
    for command in commands[2:]:
        done = run_ax(*shlex.split(command)[1:], env=env, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    tab.reload()
    expect(tab.locator(".eval .figure")).to_have_text("100.0%")
    expect(tab.get_by_text("Connect an agent")).to_have_count(0)
