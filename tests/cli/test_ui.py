import json
import os
import subprocess
import sys
import urllib.request

from passgate.runner import server
from tests.runner.support import until


def passgate_ui(*flags, **env):
    return subprocess.check_output([sys.executable, "-m", "passgate", "ui", *flags], env=os.environ | env, text=True)


def test_ui_prints_an_address_that_serves_the_page_and_the_password(prefect_home):
    shown = json.loads(passgate_ui("--no-browser", "--json"))
    assert shown["password"] == server.find().password
    request = urllib.request.Request(shown["url"], headers={"Accept": "text/html"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as page:
        assert b"<title>Prefect" in page.read()


def test_the_browser_gets_the_address_without_the_password(prefect_home, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "browser.opened"
    browser.write_text('#!/bin/sh\necho "$@" > "$0.opened"\n')
    browser.chmod(0o700)
    assert server.find().password in passgate_ui(BROWSER=str(browser))
    assert until(lambda: opened.exists() and opened.read_text()) == f"{server.find().endpoint.ui_url}\n"


def test_ui_of_a_chosen_server(prefect_home):
    other = server.find().endpoint
    shown = json.loads(passgate_ui("--no-browser", "--json", PREFECT_API_URL=other.api_url))
    assert shown == {"url": other.ui_url, "password": None}
