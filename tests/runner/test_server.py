import json
import os
import stat
import subprocess
import sys
import time
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from passgate.errors import InputError, ToolError
from passgate.runner.announce import announce
from passgate.runner.server import embedded
from tests.runner.support import api, until

SOME_ID = "00000000-0000-4000-8000-000000000000"


def test_the_server_is_private_and_sends_no_telemetry(prefect_home):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        api("/flow_runs/filter", {}, login=False)
    settings = api("/admin/settings")["server"]
    assert settings["analytics_enabled"] is False
    assert settings["ui"]["show_promotional_content"] is False
    assert stat.S_IMODE(embedded.folder().stat().st_mode) == 0o700
    assert stat.S_IMODE((embedded.folder() / "state.json").stat().st_mode) == 0o600
    assert "belongs to passgate" in (embedded.folder() / "README").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_simultaneous_starters_get_one_detached_server(empty_home, monkeypatch):
    monkeypatch.setenv("PASSGATE_OWNER_X", "1")
    monkeypatch.setenv("PREFECT_SERVER_API_BASE_PATH", "/elsewhere")
    with ThreadPoolExecutor(4) as pool:
        [started] = set(pool.map(lambda _: embedded.warm() or embedded.find(), range(4)))
    assert not (embedded.folder() / "previous.log").exists()
    process = Path("/proc", str(started.pid))
    until(lambda: b"_daemon" in (process / "cmdline").read_bytes())
    visible = (process / "cmdline").read_bytes() + (process / "environ").read_bytes()
    assert not [word for word in (started.password, "PASSGATE_OWNER_", "/elsewhere") if word.encode() in visible]
    assert (process / "cwd").resolve() == embedded.folder().resolve()
    assert (process / "fd/1").resolve() == (process / "fd/2").resolve() == embedded.log_file().resolve()
    assert os.getsid(started.pid) != os.getsid(0)


def test_a_reused_pid_is_never_signalled(empty_home):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        embedded.folder().mkdir(parents=True)
        state = {"pid": bystander.pid, "port": 0, "password": "old", "idle_seconds": 1}
        (embedded.folder() / "state.json").write_text(json.dumps(state))
        (embedded.folder() / "alive.lock").write_text(str(bystander.pid))
        assert embedded.stop() is None
        embedded.warm()
        assert embedded.stop().pid != bystander.pid
        assert bystander.poll() is None


def test_the_idle_exit_waits_for_the_last_client(migrated_home, monkeypatch):
    monkeypatch.setenv("PASSGATE_SERVER_IDLE", "0.2")
    said = []
    with embedded.in_use():
        started = embedded.ensure(said.append)
        time.sleep(2)
        assert embedded.find() == started and started.listening()
    assert said[0].startswith("Starting the Prefect server")
    until(lambda: embedded.find() is None)


def test_the_server_leaves_when_its_database_is_deleted(migrated_home):
    embedded.ensure(print)
    (embedded.folder() / "prefect.db").unlink()
    until(lambda: embedded.find() is None)


def test_a_server_that_cannot_start_is_an_error_that_names_its_log(empty_home, monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(ToolError, match=r"does not start\. See the logs in "):
        embedded.ensure(print)


@pytest.mark.parametrize("text", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_idle_time_is_bad_input(empty_home, monkeypatch, text):
    monkeypatch.setenv("PASSGATE_SERVER_IDLE", text)
    with pytest.raises(InputError, match="PASSGATE_SERVER_IDLE"):
        embedded.warm()


def test_announce_starts_no_server(empty_home):
    announce(SOME_ID, "done", "")
    assert not empty_home.exists()


def test_with_another_server_chosen_announce_goes_there_and_warm_does_nothing(empty_home, monkeypatch, mock):
    monkeypatch.setenv("PREFECT_API_URL", f"{mock.url}/api/")
    monkeypatch.setenv("PREFECT_API_KEY", "key")
    embedded.warm()
    announce(SOME_ID, "done", "")
    [request] = mock.seen
    assert request.startswith(f"POST /api/flow_runs/{SOME_ID}/set_state ") and "Bearer key" in request
    assert not empty_home.exists()
