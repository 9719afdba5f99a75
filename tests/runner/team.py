"""A stock Prefect server and stock workers on loopback, as a team would start them."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from passgate.runner import _settings
from passgate.runner.endpoint import NETWORK_ERRORS, Endpoint
from tests.runner.support import until

PASSWORD = "team:secret"


class Site:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.endpoint = Endpoint(f"http://127.0.0.1:{self.port}/api", PASSWORD)
        self.login = {"PREFECT_API_URL": self.endpoint.api_url, "PREFECT_API_AUTH_STRING": PASSWORD}

    def _prefect(self, name, *args, **settings):
        env = _settings._isolated(self.folder / name) | self.login | settings  # it turns telemetry off
        env |= {"PASSGATE_HOME": str(self.folder / "worker home")}
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])
        (self.folder / name).mkdir()
        with (self.folder / f"{name}.log").open("w") as log:
            command = [sys.executable, "-m", "prefect", *args]
            process = subprocess.Popen(command, cwd=self.folder / name, env=env, stdout=log, stderr=subprocess.STDOUT)
        self.processes.append(process)
        return process

    def start_server(self):
        server = self._prefect(
            "server",
            *("server", "start", "--host", "127.0.0.1", "--port", str(self.port), "--no-ui"),
            PREFECT_SERVER_API_AUTH_STRING=PASSWORD,
            PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
            PREFECT_SERVER_EVENTS_PROACTIVE_GRANULARITY="PT1S",
            PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS="1",
        )

        def answers():
            assert server.poll() is None, (self.folder / "server.log").read_text()
            with suppress(*NETWORK_ERRORS):
                return self.endpoint.request("/health", timeout=5)

        until(answers, 600)

    def start_worker(self, name):
        """One run at a time, so that two runs are on two workers."""
        words = ("worker", "start", "--pool", "bench", "--type", "process", "--name", name, "--limit", "1")
        patient = {"PREFECT_CLIENT_MAX_RETRIES": "10"}  # on a busy machine SQLite turns requests away for a while
        return self._prefect(name, *words, "--install-policy", "never", PREFECT_WORKER_QUERY_SECONDS="1", **patient)

    def has_pool(self):
        with suppress(*NETWORK_ERRORS):
            return self.endpoint.request("/work_pools/bench", timeout=5)

    def stop(self):
        for process in reversed(self.processes):
            kill_with_children(process)


def descendants(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    found = [pid]
    for parent in found:
        found += [child for child in parents if parents[child] == parent]
    return found[1:]


def kill_with_children(process):
    """All are stopped first, so that none lives to see another die."""
    if process.poll() is None:
        process.send_signal(signal.SIGSTOP)
        family = descendants(process.pid)
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in family:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
        process.kill()
        process.wait()
