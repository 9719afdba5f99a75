"""The embedded Prefect server as its clients see it: found, started, waited for and stopped. Imports no Prefect.

Three locks in the server's folder, each of which dies with its holders, say what is true:

- `alive.lock` is held by the server for its whole life. Without it, `state.json` is stale and its pid means nothing.
- `state.lock` is held briefly by whoever reads or replaces the state, so two starters get one server.
- `clients.lock` is shared by the runs in progress, and holds off the idle exit.
"""

from __future__ import annotations

import fcntl
import json
import math
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO

from passgate._util import resources
from passgate._util.files import try_lock
from passgate.errors import InputError, ToolError
from passgate.language import phrase, t, translated
from passgate.runner import _settings
from passgate.runner.endpoint import NETWORK_ERRORS, Endpoint, chosen

_START_SECONDS = 900
_ANSWER_SECONDS = 30
_STOP_SECONDS = 10
_README = phrase("""\
This folder belongs to passgate. It holds the embedded Prefect server's database, password and log.
It is safe to delete: runs live in their repositories, and only the history in Prefect's UI is lost.
`passgate server stop` stops the server.
""")


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    password: str = field(repr=False)
    idle_seconds: float

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint(f"http://127.0.0.1:{self.port}/api", self.password)

    def listening(self) -> bool:
        """False while it is still starting."""
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=1):
            return True
        return False


def folder() -> Path:
    return resources.home() / "server"


def log_file() -> Path:
    return folder() / "server.log"


def find() -> Server | None:
    """The server that is starting or running, if any. Starts nothing."""
    with suppress(FileNotFoundError), locked(folder() / "state.lock"), (folder() / "alive.lock").open() as alive:
        if not try_lock(alive.fileno()):
            return read_state(folder())
    return None


def warm() -> None:
    """Start the embedded server in the background, unless it runs already or PREFECT_API_URL selects another."""
    if chosen() is None:
        _find_or_spawn()


def ensure(say: Callable[[str], None]) -> Server:
    """The embedded server, started if need be, once it answers."""
    began = time.monotonic()
    tried: set[Server] = set()
    notices = [
        (0, t("Starting the Prefect server. It stays up for later commands.")),
        (20, t("Still starting it. The first start makes a database, which may take minutes on a busy machine.")),
    ]
    while (waited := time.monotonic() - began) < _START_SECONDS:
        if server := _find_or_spawn():
            tried.add(server)
            if _answers(server):
                return server
        if len(tried) > 3:
            break
        if notices and waited >= notices[0][0]:
            say(notices.pop(0)[1])
        time.sleep(0.1)
    stop()
    way_on = t("Fix that, or set PREFECT_API_URL to use another server. Then `passgate run` resumes the run.")
    raise ToolError(t("the embedded Prefect server does not start. See the logs in {}. {}", folder(), way_on))


def stop() -> Server | None:
    """Stop the server and wait until it has gone. Returns it, or None if there was none."""
    if (server := find()) is None:
        return None
    for number in (signal.SIGTERM, signal.SIGKILL):
        if find() == server:
            with suppress(ProcessLookupError):
                os.kill(server.pid, number)
        deadline = time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline:
            if find() != server:
                return server
            time.sleep(0.05)
    raise ToolError(t("the embedded Prefect server (pid {}) does not stop. Its log is {}.", server.pid, log_file()))


@contextmanager
def in_use() -> Iterator[None]:
    """Hold off the idle exit. If the server is on its way out, this waits until it has gone."""
    with locked(_make_folder() / "clients.lock", fcntl.LOCK_SH):
        yield


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, mode)
        yield


def read_state(where: Path) -> Server | None:
    """The recorded server, if the lock file names the same process: a state file copied from elsewhere does not."""
    with suppress(OSError, ValueError, TypeError):
        server = Server(**json.loads((where / "state.json").read_bytes()))
        if server.pid == int((where / "alive.lock").read_bytes()):
            return server
    return None


def _answers(server: Server) -> bool:
    try:
        server.endpoint.request("/health", timeout=_ANSWER_SECONDS)
    except TimeoutError:
        stop()  # it takes connections and hangs
        return False
    except NETWORK_ERRORS:
        return False
    return True


def _idle_seconds() -> float:
    text = os.environ.get("PASSGATE_SERVER_IDLE") or "1800"
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise InputError(t("PASSGATE_SERVER_IDLE is '{}'. Set it to a number of seconds above 0, or unset it.", text))


def _make_folder() -> Path:
    where = folder()
    try:
        where.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        where.mkdir(mode=0o700, exist_ok=True)
        where.chmod(0o700)
        if not (where / "README").exists():
            (where / "README").write_text(t(_README), "utf-8")
    except OSError as error:
        way_on = t("Set PASSGATE_HOME to a folder that you can write. Then `passgate run` resumes the run.")
        cause = translated(str(error.strerror))
        raise InputError(t("the Prefect server's folder {} cannot be made: {}. {}", where, cause, way_on)) from error
    return where


def _find_or_spawn() -> Server | None:
    """None means that a server lives on without its state file. It notices that and exits."""
    idle_seconds = _idle_seconds()
    where = _make_folder()
    with locked(where / "state.lock"), (where / "alive.lock").open("a") as alive:
        return _spawn(where, alive, idle_seconds) if try_lock(alive.fileno()) else read_state(where)


def _spawn(where: Path, alive: IO[str], idle_seconds: float) -> Server:
    (where / "state.json").unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        log_file().replace(where / "previous.log")
    # The server inherits the socket and the lock, so there is no moment at which another could take either.
    with socket.socket() as listener, log_file().open("w") as log:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        daemon = [sys.executable, "-P", "-m", "passgate.runner.server._daemon", str(listener.fileno())]
        # The shell exits at once, which leaves the server nobody's child.
        pid = subprocess.check_output(
            ["/bin/sh", "-c", '"$@" >&2 & echo $!', "sh", *daemon],
            stdin=subprocess.DEVNULL,
            stderr=log,
            cwd=where,
            env=_settings.for_server(where, f"http://127.0.0.1:{port}"),
            pass_fds=(listener.fileno(), alive.fileno()),
            start_new_session=True,
        )
    server = Server(int(pid), port, secrets.token_hex(16), idle_seconds)
    alive.truncate(0)
    print(server.pid, file=alive, flush=True)
    (where / "state.json").touch(0o600)
    (where / "state.json").write_text(json.dumps(asdict(server)))
    return server
