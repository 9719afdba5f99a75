import http.server
import os
import sqlite3
import threading
from contextlib import closing

import pytest

from passgate.runner.server import embedded
from tests.runner.support import Run


@pytest.fixture
def run(tmp_path):
    run = Run(tmp_path / "run-1")
    yield run
    for process in run.processes:
        process.kill()
        process.communicate()


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """A home of the test's own, with no server yet."""
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PASSGATE_HOME", str(tmp_path / "home ?#%"))
    yield tmp_path / "home ?#%"
    embedded.stop()


@pytest.fixture
def migrated_home(prefect_home, empty_home):
    """The same with a copy of the session's database, which saves the migrations."""
    (empty_home / "server").mkdir(parents=True)
    source, copy = (sqlite3.connect(home / "server" / "prefect.db") for home in (prefect_home, empty_home))
    with closing(source), closing(copy):
        source.backup(copy)
    return empty_home


@pytest.fixture
def mock():
    """An HTTP server that notes each connection's first request and answers 500."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            listener.seen.append(self.request.recv(65536).decode(errors="replace"))
            self.wfile.write(b"HTTP/1.0 500 Internal Server Error\r\nContent-Length: 0\r\n\r\n")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.seen, listener.url = [], f"http://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        yield listener
        listener.shutdown()
