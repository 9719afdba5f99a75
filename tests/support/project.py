"""A real git repository, and passgate's command line run in it."""

import contextlib
import io
import json
import os
import shlex
import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from passgate.cli.main import main

GIT_ENV = {
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@localhost",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@localhost",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ALLOW_PROTOCOL": "file",
}


def execute_directly(work, say):
    """The runner's loop without Prefect, which would cost each call seconds. tests/runner covers the real one."""
    while (step := work.next_step()) and not work.gate(step):
        work.perform(step)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def is_alive(pid):
    """Zombies do not count."""
    try:
        return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def reason(self):
        """The first reason that a command gave with --json."""
        return self.json["reasons"][0]

    @property
    def text(self):
        return self.out + self.err


class Project:
    def __init__(self, root: Path, git=True):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)
        if git:
            self.git("init", "-q", "-b", "main")

    def git(self, *args):
        env = os.environ | GIT_ENV
        return subprocess.run(["git", *args], cwd=self.root, env=env, check=True, capture_output=True, text=True).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "work")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def __call__(self, *args, code=None):
        """Run a command in this process. With `code`, assert its exit code."""
        out, err = io.StringIO(), io.StringIO()
        handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
        with (
            contextlib.chdir(self.root),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            mock.patch("passgate.runner.execution.execute", execute_directly),
        ):
            result = Result(int(main([str(arg) for arg in args])), "", "")
        for number, handler in handlers.items():
            signal.signal(number, handler)
        result.out, result.err = out.getvalue(), err.getvalue()
        if result.code == 70:
            raise AssertionError(Path(result.err.split()[-1]).read_text())
        assert code is None or result.code == code, result.text
        return result

    def spawn(self, *args, prefect=False, **options):
        """Run a command as a process of its own, to be interrupted or killed."""
        command = [sys.executable, "-m", "passgate"] if prefect else [sys.executable, __file__]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.Popen([*command, *map(str, args)], cwd=self.root, start_new_session=True, **options)

    def start(self, flow, *args, code=None):
        """Start a run of a flow given as text. Its file lies beside the repository."""
        return self("start", self.write("../flow.yaml", flow), *args, code=code)

    def note(self, step_id, text, code=0):
        return self("submit", step_id, self.write("../note.md", text), "--json", code=code)

    def follow(self, command, code=None):
        """Run a command line that passgate has printed."""
        program, *args = shlex.split(command)
        assert program == "passgate", command
        return self(*args, code=code)

    @property
    def run_folder(self):
        return self.root / ".passgate" / "runs" / self.status()["run"]

    def taken(self):
        """The step of each receipt, in order."""
        return [entry["step"] for entry in self("log", "--json", code=0).json["entries"] if entry["kind"] == "receipt"]

    def status(self):
        return self("status", "--json", code=0).json

    def states(self):
        return {step["id"]: step["state"] for step in self.status()["steps"]}

    def evidence(self, step_id):
        return Path(next(step["dir"] for step in self.status()["steps"] if step["id"] == step_id))

    def receipts(self, step_id):
        entries = self("log", "--json", code=0).json["entries"]
        return [entry for entry in entries if entry["kind"] == "receipt" and entry["step"] == step_id]


if __name__ == "__main__":
    with mock.patch("passgate.runner.execution.execute", execute_directly):
        sys.exit(main())
