import os
import shutil
import signal
import socket

import pytest

from passgate.runner.announce import announce
from passgate.runner.server import embedded
from tests.runner.support import api


def test_one_flow_run_is_paused_entered_again_and_finished(prefect_home, run):
    assert run.execute("build", "wait") is None
    assert run.state() == ("PAUSED", "AwaitingRootCause", "write the note")
    assert run.execute("build", "shut", "never") is None
    assert run.state() == ("PAUSED", "Refused", "the gate is shut")
    assert run.execute("build", "fail", "never") is None
    assert run.state() == ("FAILED", "Failed", "the step failed")
    assert run.execute("build", "odd", "{x}", "report") is None
    assert run.state() == ("COMPLETED", "Completed", "all done")

    assert run.journal == {"attached": [run.id], "done": ["build", "odd", "{x}", "report"]}
    assert api(f"/flow_runs/{run.id}")["name"] == "run-1"
    assert run.tasks(11) == [
        ("gate: build", "Open", None),
        ("build", "Completed", "did build"),
        ("gate: shut", "Shut", "no build\nno tests"),
        ("gate: fail", "Open", None),
        ("fail", "Failed", "exit code 2"),
        ("gate: odd", "Open", None),
        ("odd", "Completed", "a?b? {c}"),
        ("gate: {x}", "Open", None),
        ("{x}", "Completed", "did {x}"),
        ("gate: report", "Open", None),
        ("report", "Completed", "did report"),
    ]
    mine = {"flow_run_id": {"any_": [run.id]}}
    [artifact] = api("/artifacts/filter", {"artifacts": mine})
    assert (artifact["key"], artifact["type"], artifact["data"]) == ("run-1-report", "markdown", "# 报告\n")
    errors = api("/logs/filter", {"logs": {**mine, "level": {"ge_": 40}}})
    assert [log["message"] for log in errors] == ["no build\nno tests", "exit code 2"]


def test_a_long_chain_is_all_recorded_whatever_the_users_settings_and_proxy(prefect_home, run, mock):
    (run.folder / ".env").write_text(f"PREFECT_API_URL={mock.url}\nPREFECT_API_REQUEST_TIMEOUT=never\n")
    (run.folder / "prefect.toml").write_text("not [toml")
    (run.folder / "pyproject.toml").write_text("nor [this")
    (run.folder / ".prefect").mkdir()
    (run.folder / ".prefect/profiles.toml").write_text('active="a"\n[profiles.a]\nPREFECT_API_REQUEST_TIMEOUT="x"\n')
    env = dict.fromkeys(("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"), mock.url)
    env |= {"ALL_PROXY": mock.url.replace("http", "socks5"), "NO_PROXY": "", "no_proxy": ""}
    env |= {"HOME": str(run.folder), "PREFECT_PROFILE": "absent", "PREFECT_API_AUTH_STRING": "wrong"}
    env |= {"PREFECT_LOGGING_LEVEL": "DEBUG", "PREFECT_TASKS_DEFAULT_RETRIES": "many"}
    steps = [f"s{number}" for number in range(20)]
    assert run.execute(*steps, **env) is None
    assert [name for name, _, _ in run.tasks(40)] == [name for step in steps for name in (f"gate: {step}", step)]
    assert mock.seen == []


@pytest.mark.parametrize("kind", ["input", "timeout", "bug"])
def test_an_error_of_the_work_comes_out_as_the_same_object(prefect_home, run, kind):
    assert run.execute(f"raise-{kind}", "never") == kind
    assert run.state()[0] == "CRASHED"
    assert [task[:2] for task in run.tasks(2)] == [(f"gate: raise-{kind}", "Open"), (f"raise-{kind}", "Crashed")]


def test_sigterm_reaches_the_step_as_an_interrupt(prefect_home, run):
    run.hold("hold").terminate()
    assert run.outcome() == "KeyboardInterrupt: "
    assert (run.folder / "interrupted").exists()
    assert run.state() == ("CRASHED", "Crashed", "Interrupted.")


def test_ctrl_c_does_not_wait_for_a_frozen_server(prefect_home, run):
    process, pid = run.hold("hold"), embedded.find().pid
    os.kill(pid, signal.SIGSTOP)
    try:
        process.send_signal(signal.SIGINT)
        assert run.outcome(seconds=30) == "KeyboardInterrupt: "
    finally:
        os.kill(pid, signal.SIGCONT)
    assert (run.folder / "interrupted").exists()


def test_after_kill_9_the_flow_run_is_entered_again_and_its_task_closed(prefect_home, run):
    process = run.hold("hold")
    run.tasks(2, settled=False)
    process.kill()
    run.release()
    assert run.execute("hold") is None
    assert len(run.journal["attached"]) == 1
    assert [state for name, state, _ in run.tasks(4) if name == "hold"] == ["Crashed", "Completed"]


def test_a_flow_run_that_cannot_be_entered_is_replaced_and_announce_closes_it(prefect_home, run):
    run.execute("wait")
    api(f"/flow_runs/{run.id}/set_state", {"state": {"type": "CANCELLING"}, "force": True})
    assert run.execute("wait") is None
    assert len(set(run.journal["attached"])) == 2

    announce(run.id, "ready", "not an ending")
    assert run.state()[0] == "PAUSED"
    announce(run.id, "aborted", "given up")
    assert run.state() == ("CANCELLED", "Cancelled", "given up")
    announce(run.id, "done", "handed in")
    assert run.state() == ("COMPLETED", "Completed", "handed in")


def test_a_server_killed_during_a_step_is_started_again_and_told_everything(migrated_home, run):
    run.hold("first", "hold", "last")
    killed = embedded.find()
    os.kill(killed.pid, signal.SIGKILL)
    run.release()
    assert run.outcome() is None
    assert embedded.find().password != killed.password
    assert run.journal == {"attached": [run.id], "done": ["first", "hold", "last"]}
    assert [state for _, state, _ in run.tasks(6)] == ["Open", "Completed"] * 3
    assert run.state()[0] == "COMPLETED"


def test_a_home_deleted_during_a_step_is_made_again(migrated_home, run):
    run.hold("hold", "last")
    old = embedded.find()
    shutil.rmtree(migrated_home)
    run.release()
    assert run.outcome() is None
    assert run.journal["done"] == ["hold", "last"]
    # The old server may have served the rest of the run before it noticed.
    assert run.execute("hold", "last", "more") is None
    assert len(run.journal["attached"]) == 2
    assert run.state()[0] == "COMPLETED"
    assert not old.listening()


def test_prefect_api_url_selects_another_server(prefect_home, run, tmp_path):
    other, unused = embedded.find().endpoint, tmp_path / "unused"
    env = {"PREFECT_API_URL": other.api_url, "PASSGATE_HOME": str(unused), "PREFECT_HOME": str(tmp_path / "prefect")}
    refusal = run.execute("build", **env, PREFECT_API_AUTH_STRING="wrong")
    assert refusal.startswith("ToolError") and "401 Unauthorized; check PREFECT_API_AUTH_STRING" in refusal
    assert run.execute("build", **env, PREFECT_API_AUTH_STRING=other.password) is None
    assert run.tasks(2)[1] == ("build", "Completed", "did build")
    assert not unused.exists()


def test_an_unreachable_server_is_named_without_its_password(empty_home, run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/api"
        refusal = run.execute("build", PREFECT_API_URL=f"http://me:secret@{address}")
    assert refusal.startswith(f"ToolError: cannot reach the Prefect server at http://{address} (")
    assert "secret" not in refusal


@pytest.mark.parametrize("url", ["localhost:4200", "ftp://127.0.0.1/api", "http://", "http://127.0.0.1:port/api"])
def test_a_malformed_address_is_bad_input(empty_home, run, url):
    assert run.execute("build", PREFECT_API_URL=url).startswith("InputError: PREFECT_API_URL is not an address")
