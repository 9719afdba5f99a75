"""Command lines that run beside the MCP server, and never outlive it."""

from __future__ import annotations

import ctypes
import itertools
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

import anyio

from passgate.errors import Exit, InputError

NOTE = "/dev/stdin"
"""The file under which a command finds a note that was given as text."""

_PROGRESS_BYTES = 2000
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class Job:
    def __init__(self, command: Sequence[str], note: str) -> None:
        server = os.getpid()

        def tie_to_server() -> None:
            _prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))  # even `kill -9` of the server then interrupts the command
            if os.getppid() != server:
                os._exit(Exit.INTERRUPTED)

        # Files, not pipes: a command must not stall while nobody asks after it.
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115 (closed by `result`)
        with tempfile.TemporaryFile() as stdin:
            stdin.write(note.encode(errors="replace"))
            stdin.seek(0)
            self.process = subprocess.Popen(
                command, stdin=stdin, stdout=self._out, stderr=self._err, preexec_fn=tie_to_server
            )
        self._result: dict[str, Any] | None = None

    def progress(self) -> str:
        return _end_of(self._err, _PROGRESS_BYTES)

    def result(self) -> dict[str, Any]:
        """What the command printed with --json, once it has ended."""
        if self._result is None:
            code = self.process.returncode
            try:
                printed = json.loads(_end_of(self._out).replace(f"fix {NOTE}", "fix the note"))
            except ValueError:
                printed = {"error": "The command was cut short. Finished steps are kept, and `run` resumes."}
            self._result = printed | {"exit_code": code if code >= 0 else 128 - code, "progress": self.progress()}
            self._out.close()
            self._err.close()
        return self._result


def _end_of(file: IO[bytes], most: int | None = None) -> str:
    """Read without moving the position, which the command shares."""
    size = os.fstat(file.fileno()).st_size
    count = min(size, most or size)
    return os.pread(file.fileno(), count, size - count).decode(errors="replace").strip()


class Jobs:
    """Use it from the main thread: the kernel ties a command to the thread that started it."""

    def __init__(self, program: Sequence[str]) -> None:
        self._program = program
        self._numbers = itertools.count(1)
        self._unanswered: dict[int, Job] = {}

    def start(self, verb: str, words: Sequence[str], note: str = "") -> int:
        if any("\0" in word for word in words):
            raise InputError("an argument holds a NUL character. Remove it.")
        number = next(self._numbers)
        self._unanswered[number] = Job([*self._program, verb, "--json", *words], note)
        return number

    def find(self, number: int | None) -> int:
        """By default the oldest job whose result has not been given."""
        number = number or min(self._unanswered, default=0)
        if number not in self._unanswered:
            raise InputError(
                "no such job is running, or its result has been given. `status` says where the run stands."
            )
        return number

    async def wait(self, number: int, seconds: float) -> dict[str, Any]:
        job = self._unanswered[number]
        with anyio.move_on_after(seconds):
            while job.process.poll() is None:
                await anyio.sleep(0.02)
        if job.process.poll() is None:
            return {"state": "running", "job": number, "progress": job.progress(), "then": "Call `wait`."}
        self._unanswered.pop(number, None)
        return job.result()

    def interrupt(self, number: int) -> None:
        self._unanswered[number].process.terminate()

    def close(self) -> None:
        """Give a quick command, such as `submit`, a moment to end by itself, and interrupt the others."""
        for job in self._unanswered.values():
            with suppress(subprocess.TimeoutExpired):
                job.process.wait(1)
            job.process.terminate()
        for job in self._unanswered.values():
            job.process.wait()
