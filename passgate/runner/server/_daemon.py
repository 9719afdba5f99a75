# not a message: it writes only to the log, among Prefect's own lines
"""The embedded server's process. `embedded.py` starts it in the server's folder, with a bound socket and the lock."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any, NoReturn

from passgate._util.files import try_lock
from passgate.runner.server import _database, embedded


def _leave(reason: str) -> NoReturn:
    """Exit without closing the database: its path may belong to a successor by now."""
    try:
        print(f"Leaving: {reason}.", file=sys.stderr, flush=True)
    finally:
        os._exit(0)


class _LeaveOnDamage(logging.Handler):
    """Prefect logs a damaged database and carries on. The next start replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and _database.is_damage(record.exc_info[1]):
            _leave("the database is damaged")


class _Daemon:
    def __init__(self, folder: Path, me: embedded.Server) -> None:
        self._folder = folder
        self._me = me
        self._database = folder / "prefect.db"
        self._inode: int | None = None
        self._last_used: float | None = None

    def serve(self, listener: socket.socket) -> None:
        threading.Thread(target=self._watch, daemon=True).start()
        os.environ["PREFECT_SERVER_API_AUTH_STRING"] = self._me.password
        gc.disable()  # imports make no garbage, and collecting during them is a large part of their cost
        import prefect
        import uvicorn

        from passgate.runner import _prefect

        _database.prepare(self._database, prefect.__version__, lambda: asyncio.run(_prefect.migrate_database()))
        # Held open for good, or a file made after its deletion could get the same inode and pass for it.
        self._inode = os.fstat(os.open(self._database, os.O_PATH)).st_ino
        app = _prefect.server_application()
        logging.getLogger().addHandler(_LeaveOnDamage())
        gc.freeze()
        gc.enable()

        async def noting_use(scope: Any, receive: Any, send: Any) -> None:
            self._last_used = time.monotonic()
            await app(scope, receive, send)

        config = uvicorn.Config(
            noting_use, interface="asgi3", lifespan="on", log_config=None, workers=1, timeout_graceful_shutdown=2
        )
        # Once it has shut down, uvicorn raises the signal again for the handler that it found.
        signal.signal(signal.SIGTERM, lambda *_: _leave("stopped"))
        asyncio.run(uvicorn.Server(config).serve([listener]))

    def _watch(self) -> NoReturn:
        try:
            while not self._idle_exit():
                if embedded.read_state(self._folder) != self._me:
                    _leave("the state file is gone or names another server")
                if self._inode and self._database.stat().st_ino != self._inode:
                    _leave("the database was replaced")
                time.sleep(0.5)
        except OSError as error:
            _leave(str(error))
        _leave("idle, and too slow to shut down")

    def _idle_exit(self) -> bool:
        if self._last_used is None:  # still starting
            return False
        with (self._folder / "clients.lock").open("a") as clients:
            if not try_lock(clients.fileno()):
                self._last_used = time.monotonic()
            if time.monotonic() - self._last_used < self._me.idle_seconds:
                return False
            # The lock stays held, so a new client waits for the exit and starts another server.
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(30)
            return True


def _main() -> None:
    os.umask(0o077)
    folder = Path.cwd()
    with embedded.locked(folder / "state.lock"):
        me = embedded.read_state(folder)
    if me is None or me.pid != os.getpid():
        _leave("the starter did not finish")
    _Daemon(folder, me).serve(socket.socket(fileno=int(sys.argv[1])))
    _leave("the server has ended")


if __name__ == "__main__":
    _main()
