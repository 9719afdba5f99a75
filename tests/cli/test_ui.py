import json
import os
import shutil
import subprocess
import sys
import urllib.request

import pytest

from passgate.runner.server import embedded
from tests.page.browser import chromium
from tests.runner.support import api, until
from tests.support.project import Project


@pytest.fixture(autouse=True)
def _where_there_is_no_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def passgate_ui(*flags, **env):
    return subprocess.check_output([sys.executable, "-m", "passgate", "ui", *flags], env=os.environ | env, text=True)


def test_ui_prints_an_address_that_serves_the_page_and_the_password(prefect_home):
    shown = json.loads(passgate_ui("--no-browser", "--json"))
    assert shown["password"] == embedded.find().password
    request = urllib.request.Request(shown["url"], headers={"Accept": "text/html"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as page:
        assert b"<title>Prefect" in page.read()


def test_the_browser_gets_the_address_without_the_password(prefect_home, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "browser.opened"
    browser.write_text('#!/bin/sh\necho "$@" > "$0.opened"\n')
    browser.chmod(0o700)
    assert embedded.find().password in passgate_ui(BROWSER=str(browser))
    assert until(lambda: opened.exists() and opened.read_text()) == f"{embedded.find().endpoint.ui_url}\n"


def test_ui_of_a_chosen_server(prefect_home):
    other = embedded.find().endpoint
    shown = json.loads(passgate_ui("--no-browser", "--json", PREFECT_API_URL=other.api_url))
    assert shown == {"url": other.ui_url, "password": None}


FLOW = """
steps:
  - id: build
    run: seq 100000; echo linked
  - id: cause
    await: note
    sections: [Cause]
  - id: check
    run: "true"
"""


def test_output_refusals_and_notes_are_on_the_page_that_ui_names(prefect_home, project):
    process = project.spawn("start", project.write("../flow.yaml", FLOW), prefect=True)
    assert "waiting at 'cause'" in process.communicate()[0]
    project("run", "--step", "check", code=3)
    project.note("cause", "## Cause\n", code=3)
    project.note("cause", "## Cause\nA scan.\n")

    url = project("ui", "1", "--no-browser", "--json", code=0).json["url"]
    mine = {"flow_run_id": {"any_": [url.partition("/runs/flow-run/")[2][:36]]}}
    [note] = until(lambda: api("/artifacts/filter", {"artifacts": mine}))
    assert note["data"] == "## Cause\nA scan.\n"

    def tasks():
        found = api("/task_runs/filter", {"task_runs": mine})
        return {(task["name"], task["state_name"]): task for task in found}

    wanted = {("build", "Completed"), ("gate: check", "Shut"), ("gate: cause", "Shut"), ("cause", "Accepted")}
    until(lambda: wanted <= tasks().keys())
    assert "no text of your own" in tasks()["gate: cause", "Shut"]["state"]["message"]
    logs = api("/logs/filter", {"logs": {"task_run_id": {"any_": [tasks()["build", "Completed"]["id"]]}}})
    [output] = [log["message"] for log in logs if log["name"] == "passgate.output"]
    assert output.startswith("(580,902 bytes left out;")
    assert output.endswith("100000\nlinked")
    assert "no run '2'" in project("ui", "2", "--no-browser", code=2).err


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium")
def test_a_browser_shows_a_demo_run_under_its_own_names(prefect_home, tmp_path):
    demo = [sys.executable, "-m", "passgate", "demo", "model-audit", "--dir", tmp_path / "demo"]
    subprocess.run(demo, check=True, capture_output=True)
    shown = Project(tmp_path / "demo", git=False)("ui", "1", "--no-browser", "--json", code=0).json
    page, origin = shown["url"].partition("?")[0], embedded.find().endpoint.ui_url
    [report] = api("/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [page[-36:]]}}})
    with chromium(tmp_path / "browser") as browser:
        login = f"localStorage.setItem('prefect-password', btoa({json.dumps(shown['password'])}))"
        browser.call("Page.addScriptToEvaluateOnNewDocument", source=login)
        browser.call("Emulation.setDeviceMetricsOverride", width=1440, height=2000, deviceScaleFactor=1, mobile=False)

        def visit(url, *words):
            browser.call("Page.navigate", url=url)
            until(lambda: all(word in (browser.js("document.body?.innerText") or "") for word in words))

        visit(shown["url"], "1-model-audit-", "> ascend: Audit it for the chip")
        visit(f"{page}?tab=TaskRuns", "gate: structure", "Open")
        visit(f"{origin}/v2/artifacts/artifact/{report['id']}", "Audit of")
        until(
            lambda: browser.js("[...document.images].some(each => each.src.startsWith('data:') && each.naturalWidth)")
        )
        assert all(url.startswith((origin, "blob:")) for url in browser.requests)


def test_a_home_that_cannot_be_made_names_the_way_on(project, monkeypatch):
    monkeypatch.setenv("PASSGATE_HOME", str(project.write("file", "") / "home"))
    assert "Set PASSGATE_HOME" in project("ui", code=2).err
