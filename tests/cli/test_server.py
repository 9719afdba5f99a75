import json
import subprocess
import sys

from passgate.runner.server import embedded


def passgate_server(action):
    script = "import sys; from passgate.cli.main import main; assert main() == 0 and 'prefect' not in sys.modules"
    return json.loads(subprocess.check_output([sys.executable, "-c", script, "server", action, "--json"]))


def test_status_shows_the_running_server_but_not_its_password(prefect_home):
    running, status = embedded.find(), passgate_server("status")
    assert (status["state"], status["pid"], status["url"]) == ("running", running.pid, running.endpoint.ui_url)
    assert running.password not in str(status)


def test_status_starts_nothing_and_stop_may_be_repeated(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSGATE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    assert passgate_server("status")["state"] == "stopped"
    assert not (tmp_path / "home").exists()
    embedded.warm()
    assert passgate_server("stop") == {"state": "stopped", "was_running": True}
    assert passgate_server("stop") == {"state": "stopped", "was_running": False}
