"""The machine's measurement lock, between real processes in several repositories."""

import fcntl
import json
import os
import pwd
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from passgate.engine.process import measurement_lock
from tests.support import project as project_module
from tests.support.project import Project, is_alive, wait_for

HOLD = """
steps:
  - id: time-it
    alone: true
    run: |
      echo $PPID > ../$NAME.keeper; echo $$ > ../$NAME.pid; echo "+$NAME" >> ../order
      until [ -e ../$NAME.go ]; do sleep 0.05; done
      echo "-$NAME" >> ../order
"""
WAITING = "Waiting for another measurement on this machine"


class Machine:
    def __init__(self, folder):
        self.folder, self.processes = folder, {}

    def start(self, name, flow=HOLD):
        project = Project(self.folder / name)
        with (self.folder / f"{name}.err").open("w") as err:
            file = project.write(f"../{name}.yaml", flow)
            self.processes[name] = project.spawn("start", file, stderr=err, env=os.environ | {"NAME": name})
        return project

    def read(self, name):
        return path.read_text() if (path := self.folder / name).exists() else ""

    def hold(self, name):
        project = self.start(name)
        wait_for(lambda: f"+{name}" in self.read("order"))
        return project

    def queue(self, name, flow=HOLD):
        project = self.start(name, flow)
        wait_for(lambda: WAITING in self.read(f"{name}.err"))
        return project

    def finish(self, name):
        (self.folder / f"{name}.go").touch()
        assert self.processes[name].wait(90) == 0, self.read(f"{name}.err")


@pytest.fixture
def lock(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSGATE_MEASUREMENT_LOCK", str(tmp_path / "lock"))
    return tmp_path / "lock"


@pytest.fixture
def host(tmp_path, lock):
    host = Machine(tmp_path)
    yield host
    for name, process in host.processes.items():
        (tmp_path / f"{name}.go").touch()
        process.kill()
        process.communicate()


def test_runs_take_turns_in_order_and_say_for_whom_they_wait(host):
    began = time.time()
    a, b, c = host.hold("a"), host.queue("b"), host.queue("c")
    user = pwd.getpwuid(os.geteuid()).pw_name
    named = f"run {a.status()['run']} at 'time-it' in {a.root}, by {user} (process {host.processes['a'].pid}), since 2"
    assert named in host.read("b.err")
    assert named in b("status").out
    assert "1 more is ahead in the queue." in c("status").out
    assert a.status()["queued"] is None
    queued = b.status()["queued"]
    assert began - 1 < queued["holder"].pop("since") <= queued.pop("since")
    holder = {"step": "time-it", "repository": str(a.root), "user": user, "pid": host.processes["a"].pid}
    assert queued == {"holder": holder | {"run": a.status()["run"]}, "ahead": 0}

    host.finish("a")
    wait_for(lambda: f"in {b.root}," in host.read("c.err"))
    assert c.status()["queued"]["holder"]["repository"] == str(b.root)
    assert b.status()["queued"] is None
    host.finish("b")
    host.finish("c")
    assert host.read("order").split() == ["+a", "-a", "+b", "-b", "+c", "-c"]


@pytest.mark.parametrize("keeper_too", [False, True])
def test_a_killed_holders_workload_is_gone_before_the_next_begins(host, keeper_too):
    host.hold("a")
    keeper, workload = int(host.read("a.keeper")), int(host.read("a.pid"))
    look = f"steps:\n- {{id: look, alone: true, run: '! grep -qs \"^State:.[RSDT]\" /proc/{workload}/status'}}"
    host.queue("b", look)
    os.kill(keeper, signal.SIGSTOP)  # as if it were slow to notice
    host.processes["a"].kill()
    host.processes["a"].wait()
    time.sleep(0.5)
    os.kill(keeper, signal.SIGKILL if keeper_too else signal.SIGCONT)
    time.sleep(0.5)
    if keeper_too and is_alive(workload):
        with suppress(ProcessLookupError):
            os.killpg(workload, signal.SIGKILL)
    host.finish("b")


def test_a_waiter_that_is_suspended_or_killed_holds_nobody_up(host, lock, monkeypatch):
    monkeypatch.setattr(measurement_lock, "_PATIENCE_SECONDS", 0.2)
    host.hold("a")
    host.queue("b")
    c = host.queue("c")
    host.processes["b"].send_signal(signal.SIGSTOP)
    host.processes["c"].kill()
    host.processes["c"].wait()
    assert c.status()["queued"] is None
    host.finish("a")
    with measurement_lock.alone("mine", os.environ, print):
        assert json.loads(lock.read_bytes()[4:])["run"] == "mine"
    host.processes["b"].send_signal(signal.SIGCONT)
    host.finish("b")


@pytest.fixture
def task(monkeypatch):
    """Stand a function in for the task `environment`."""
    monkeypatch.delattr("passgate.tasks.environment.FACTS")
    return lambda run: monkeypatch.setattr("passgate.tasks.environment.run", run)


def test_a_task_may_take_the_lock_that_its_step_holds(project, task, lock):
    def run(context):
        with context.alone():
            pass
        with lock.open() as file, pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return {"held": True}

    task(run)
    project.start("steps:\n- {id: a, task: environment, alone: true}", code=0)
    assert project.receipts("a")[0]["facts"] == {"held": True}
    assert lock.read_bytes() == b""


def test_the_wait_is_not_the_steps_own_time(project, task, monkeypatch, lock):
    clock, waited = time.monotonic, [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock() + waited[0])

    def run(context):
        context.shell("true", "The first")
        with lock.open("w") as other:
            fcntl.flock(other, fcntl.LOCK_EX)

            def an_hour_passes(_):
                waited[0] = 3600
                other.close()

            with monkeypatch.context() as patch:
                patch.setattr(measurement_lock, "_PATIENCE_SECONDS", 0)
                patch.setattr(context.progress, "say", an_hour_passes)
                with context.alone():
                    return {"limit": context.shell("true", "The second").limit}

    task(run)
    project.start("steps:\n- {id: a, task: environment, timeout: 10m}", code=0)
    assert waited == [3600]
    assert 500 < project.receipts("a")[0]["facts"]["limit"] <= 600


def test_a_passgate_inside_a_measurement_does_not_wait_for_it(project, lock):
    inner = Project(project.root.parent / "inner")
    file = inner.write("../inner.yaml", "steps:\n- {id: a, run: 'true', alone: true}")
    line = f"cd {inner.root} && {sys.executable} {Path(project_module.__file__)} start {file}"
    project.start(json.dumps({"steps": [{"id": "a", "alone": True, "timeout": 60, "run": line}]}), code=0)
    assert inner.status()["state"] == "done"


@pytest.mark.parametrize(
    "text", [b"run 1-a in /r, process 5", b"run []", b"run \xff", b"run " + b"[" * 9999, b'run {"run": 1}']
)
def test_a_signature_that_cannot_be_read_is_replaced(lock, text):
    lock.write_bytes(text)
    with measurement_lock.alone("mine", os.environ, print):
        assert json.loads(lock.read_bytes()[4:])["run"] == "mine"


def test_only_a_step_that_executes_can_be_alone(project):
    assert "'alone' does not apply" in project.start("steps:\n- {id: a, await: note, alone: true}", code=2).err
