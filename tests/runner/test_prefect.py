"""The adapter to Prefect's internals."""

import http.server
import os
import re
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

ROOT = Path(__file__).parents[2]
PUBLIC = {"prefect", "prefect.cache_policies", "prefect.client.schemas.objects", "prefect.exceptions"}


def test_only_the_adapter_imports_prefects_internals():
    users = {
        path.name
        for path in (*ROOT.glob("passgate/**/*.py"), *ROOT.glob("tasks/**/*.py"))
        if set(re.findall(r"(?m)^\s*(?:from|import) (prefect[\w.]*)", path.read_text())) - PUBLIC
    }
    assert users == {"_prefect.py"}


@pytest.fixture
def limiting():
    """A server that answers 429 with each of `waits` in turn, and then accepts. It notes the bodies that it gets."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(429 if server.waits else 204)
            self.send_header("Retry-After", server.waits.pop(0) if server.waits else "99")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.waits, server.bodies = [], []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_no_request_is_sent_before_the_time_that_the_server_names(limiting, monkeypatch, tmp_path):
    from passgate.runner import _settings, endpoint, execution

    slept = []
    with mock.patch.dict(os.environ, _settings.for_embedded_client(tmp_path), clear=True):
        execution._import_prefect()
        from passgate.runner._prefect import connect

        clock = SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append)
        monkeypatch.setattr("passgate.runner._prefect.time", clock)
        monkeypatch.setattr("passgate.runner._prefect.quiet_until", {})
        target = endpoint.Endpoint(f"http://127.0.0.1:{limiting.server_port}/api")
        limiting.waits += ["7", "30"]
        with connect(target) as connection:
            connection.post("/logs/", [1])
        assert (slept, limiting.bodies) == ([7, 30], [b"[1]"] * 3)

        limiting.waits += ["3600"]
        for _ in range(2):
            with connect(target) as connection, pytest.raises(Exception, match="3,600 seconds"):
                connection.post("/logs/", [2])
        assert (slept, len(limiting.bodies)) == ([7, 30], 4)
