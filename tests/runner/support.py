"""Drives the fake Work in a process of its own, and reads back what Prefect recorded."""

import base64
import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from passgate.runner.server import embedded


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


def api(path, body=None, *, login=True, method=None):
    target = embedded.find().endpoint
    headers = {"Content-Type": "application/json"}
    if login:
        headers["Authorization"] = f"Basic {base64.b64encode(target.password.encode()).decode()}"
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(target.api_url + path, data, headers, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
        return json.loads(response.read() or "null")


class Run:
    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        folder.mkdir()

    def start(self, *steps, **env):
        command = [sys.executable, str(Path(__file__).with_name("fake_work.py")), str(self.folder), *steps]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=os.environ | env, **pipes))
        return self.processes[-1]

    def hold(self, *steps, **env):
        process = self.start(*steps, **env)
        until(lambda: (self.folder / "holding").exists() or process.poll() is not None)
        assert process.poll() is None, process.communicate()
        return process

    def release(self):
        (self.folder / "release").touch()

    def outcome(self, seconds=300):
        """What came out of `execute`. Nothing else may have been printed."""
        out, err = self.processes[-1].communicate(timeout=seconds)
        assert (self.processes[-1].returncode, err) == (0, "")
        return json.loads(out)["raised"]

    def execute(self, *steps, **env):
        self.start(*steps, **env)
        return self.outcome()

    @property
    def journal(self):
        return json.loads((self.folder / "journal.json").read_text())

    @property
    def id(self):
        return self.journal["attached"][-1]

    def state(self):
        state = api(f"/flow_runs/{self.id}")["state"]
        return state["type"], state["name"], state["message"]

    def tasks(self, count, *, settled=True):
        """The task runs in order, once the server has recorded that many."""

        def recorded():
            query = {"flow_runs": {"id": {"any_": [self.id]}}, "sort": "EXPECTED_START_TIME_ASC"}
            found = api("/task_runs/filter", query)
            busy = settled and any(not task["state"] or task["state_type"] in ("PENDING", "RUNNING") for task in found)
            return len(found) >= count and not busy and found

        return [
            (task["name"], task["state_name"], (task["state"] or {}).get("message") or None)
            for task in until(recorded, 60)
        ]
