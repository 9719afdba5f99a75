import os
import signal
import sys
from pathlib import Path

import pytest

from passgate.engine.process import children
from passgate.errors import ToolError
from tests.support.project import is_alive


@pytest.fixture
def sh(tmp_path, monkeypatch):
    monkeypatch.setattr(children, "GRACE_SECONDS", {signal.SIGINT: 0.5, signal.SIGTERM: 0.5, signal.SIGKILL: 20})

    def run(script, **options):
        return children.run_process(["sh", "-c", script], cwd=tmp_path, env=os.environ, log=tmp_path / "log", **options)

    return run


@pytest.mark.parametrize(
    ("script", "ending", "code", "name"),
    [
        ("exit 0", "finished", 0, None),
        ("exit 124", "finished", 124, None),
        ("kill -KILL $$", "killed", None, "SIGKILL"),
        ("sh -c 'kill -TERM $$'; exit $?", "killed", 143, "SIGTERM"),
        ("kill -ABRT $$", "crashed", None, "SIGABRT"),
    ],
)
def test_endings_are_told_apart(sh, script, ending, code, name):
    outcome = sh(f"ulimit -c 0; {script}", limit=60)
    assert (outcome.ending, outcome.exit_code, outcome.signal, outcome.sent) == (ending, code, name, [])


@pytest.mark.parametrize(
    ("ignored", "sent"),
    [("HUP", ["SIGINT"]), ("INT", ["SIGINT", "SIGTERM"]), ("INT TERM", ["SIGINT", "SIGTERM", "SIGKILL"])],
)
def test_signals_go_in_turn_to_the_whole_group(sh, tmp_path, ignored, sent):
    child = tmp_path / "child"
    outcome = sh(
        f"sh -c \"trap '' {ignored}; echo \\$\\$ > tmp; mv tmp child; exec sleep 120\"; :", stop_when=child.exists
    )
    assert (outcome.ending, outcome.sent) == ("stopped", sent)
    assert not is_alive(child.read_text())


def test_a_timeout_is_no_finish_even_if_the_command_then_exits_0(sh):
    outcome = sh("trap 'exit 0' INT; sleep 120", limit=1)
    assert (outcome.ending, outcome.exit_code, outcome.ok) == ("timeout", 0, False)


def test_nothing_outlives_a_command_not_even_in_a_session_of_its_own(sh, tmp_path):
    script = (
        "sleep 120 & echo $!; setsid sh -c 'echo $$; touch up; exec sleep 120' & until [ -e up ]; do sleep .01; done"
    )
    assert sh(script).ok
    assert [is_alive(pid) for pid in (tmp_path / "log").read_text().split()] == [False, False]


def test_output_has_a_limit(sh, monkeypatch):
    monkeypatch.setattr(children, "MAX_OUTPUT_BYTES", 10)
    with pytest.raises(ToolError, match="printed over the limit"):
        sh("seq 100; sleep 120")


def test_a_missing_program_is_named(repo):
    assert "cannot run './absent': No such file" in repo.start("steps: [{id: a, run: [./absent]}]", code=1).out


def test_the_receipt_tells_a_timeout(repo):
    result = repo.start("steps: [{id: a, run: [sleep, '120'], timeout: 200ms}]", code=1)
    assert "reached its time limit of 0.2 s and was sent SIGINT" in result.out
    assert repo.receipts("a")[0]["processes"][0]["ending"] == "timeout"


@pytest.mark.parametrize(("own_watchdog", "sent"), [(True, ["SIGINT"]), (False, ["SIGTERM"])])
def test_in_a_background_job_the_first_signal_ends_a_command(sh, own_watchdog, sent):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        outcome = sh("exec sleep 60", limit=0.1, own_watchdog=own_watchdog)
    finally:
        signal.signal(signal.SIGINT, before)
    assert (outcome.ending, outcome.sent) == ("timeout", sent)


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="this kernel does not count waits for a core")
def test_a_measurement_accounts_for_the_busiest_thread_even_in_a_child(sh, tmp_path, monkeypatch):
    assert sh("true").busiest_thread is None
    script = "import time\nwhile time.process_time() < 0.05: pass\ntime.sleep(0.3)"
    with (tmp_path / "lock").open("w") as lock:
        monkeypatch.setattr(children.measurement_lock, "held", lambda: [lock.fileno()])
        outcome = sh(f"{sys.executable} -ISc '{script}'; true")
    running, _, blocked = outcome.busiest_thread
    assert 0.05 <= running <= outcome.cpu_seconds + 0.001 and 0.1 < blocked < outcome.seconds
