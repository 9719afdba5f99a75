"""A mock of Prefect Cloud's limits, on loopback. What it lets through goes to a test's own server, or gets `null`."""

import json
import threading
import urllib.error
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MOST_BYTES = 5_242_880


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        cloud, code, headers, reply = self.server, 200, {}, b"null"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        cloud.sizes.append(len(body))
        if len(body) > MOST_BYTES:
            code = 413
        elif cloud.refusals:
            code, headers["Retry-After"] = cloud.refusals.pop(0)
        elif cloud.behind:
            try:
                path = self.path.removeprefix("/api")
                reply = cloud.behind.request(path, json.loads(body or "null"), timeout=120, method=self.command)
            except urllib.error.HTTPError as error:
                code, reply = error.code, error.read()
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def cloud(behind=None):
    """Its `refusals` are the status and Retry-After of the next answers; `sizes` are those of all requests."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.behind, server.refusals, server.sizes = behind, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/api"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
