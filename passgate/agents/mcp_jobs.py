"""Calls that run beside the MCP server, each in a process: they can be interrupted, and never outlive the server."""

from __future__ import annotations

import ctypes
import itertools
import os
import pickle
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress

import anyio

from passgate.errors import Exit
from passgate.language import t
from passgate.operations.results import Json

_PROGRESS_BYTES = 2000
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class Job:
    def __init__(self, program: Sequence[str], tool: str, arguments: Json) -> None:
        server = os.getpid()

        def tie_to_server() -> None:
            _prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))  # even `kill -9` of the server then interrupts the call
            if os.getppid() != server:
                os._exit(Exit.INTERRUPTED)

        # Files, not pipes: a call must not stall while nobody asks after it.
        self._call, self._log = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115 (closed by `reply`)
        self._reply_at = self._call.write(pickle.dumps((tool, arguments)))
        self._call.seek(0)
        self._reply: Json | None = None
        self.process = subprocess.Popen(
            [*program, "mcp", "--job", str(self._call.fileno())],
            pass_fds=[self._call.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            preexec_fn=tie_to_server,
        )

    def progress(self) -> Json:
        """Read without moving the position, which the process shares."""
        start = max(0, os.fstat(self._log.fileno()).st_size - _PROGRESS_BYTES)
        return {"progress": os.pread(self._log.fileno(), _PROGRESS_BYTES, start).decode(errors="replace").strip()}

    def reply(self) -> Json:
        """Once the process has ended."""
        if self._reply is None:
            with self._call, self._log:
                self._call.seek(self._reply_at)
                try:
                    self._reply = pickle.load(self._call) | self.progress()
                except (EOFError, pickle.UnpicklingError):
                    code, error = self.process.returncode, t("The call ended early. `run` resumes the run.")
                    self._reply = {"error": error, "exit_code": code if code >= 0 else 128 - code} | self.progress()
        return self._reply


class Jobs:
    """Use it from the main thread: the kernel ties a process to the thread that started it."""

    def __init__(self, program: Sequence[str]) -> None:
        self._program = program
        self._numbers = itertools.count(1)
        self._unanswered: dict[int, Job] = {}

    def start(self, tool: str, arguments: Json) -> int:
        self._unanswered[number := next(self._numbers)] = Job(self._program, tool, arguments)
        return number

    async def wait(self, number: int | None, seconds: float, *, interrupt: bool = False) -> Json:
        """By default for the oldest job whose reply has not been given."""
        number = number or min(self._unanswered, default=0)
        if not (job := self._unanswered.get(number)):
            error = t("no such job is running, or its result has been given. `status` says where the run stands.")
            return {"error": error, "exit_code": int(Exit.USAGE)}
        if interrupt:
            job.process.terminate()
        with anyio.move_on_after(seconds):
            while job.process.poll() is None:
                await anyio.sleep(0.02)
        if job.process.poll() is None:
            return {"state": "running", "job": number, "then": t("Call `wait`.")} | job.progress()
        self._unanswered.pop(number, None)
        return job.reply()

    def close(self) -> None:
        """Give a quick call, such as `submit`, a moment to end by itself, and interrupt the others."""
        for job in self._unanswered.values():
            with suppress(subprocess.TimeoutExpired):
                job.process.wait(1)
            job.process.terminate()
        for job in self._unanswered.values():
            job.process.wait()
