"""What the runbook's shell helpers share: errors, running a command in plain view, and names with a time in them."""

from __future__ import annotations

import math
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from passgate.cli.main import guarded
from passgate.engine.process.children import Outcome, run_process
from passgate.errors import Exit, InputError
from passgate.language import t


class NotFound(InputError):
    """The command to run does not exist."""

    exit_code = 127  # as a shell's


def launch(name: str, usage: str, least: int, action: Callable[[list[str]], int], most: int | None = None) -> int:
    """Run a helper on this process's arguments. They are not parsed as options, since most belong to a command."""

    def body(argv: Sequence[str]) -> int:
        line = t("usage:") + f" {name} {usage}"
        if argv and argv[0] in ("-h", "--help"):
            print(line)
            return Exit.OK
        if len(argv) < least:
            raise InputError(t("too few arguments.\n{}", line))
        if most and len(argv) > most:
            raise InputError(t("too many arguments; a pattern may have matched several files.\n{}", line))
        return action(list(argv))

    return guarded(name, sys.argv[1:], body)


def checked_limit(seconds: str, command: Sequence[str]) -> float:
    """Also checks that the command exists."""
    try:
        limit = float(seconds)
    except ValueError:
        limit = 0
    if not 0 < limit < math.inf:
        raise InputError(t("the time limit must be a number of seconds above 0, such as 300, not '{}'.", seconds))
    if not shutil.which(name := command[0]):
        raise NotFound(t("cannot run '{}'. Install it, or fix its name. Give each word as its own argument.", name))
    return limit


def run_in_view(command: Sequence[str], limit: float) -> Outcome:
    """Run a command under a time limit, with its output copied to stdout as it comes."""
    ended, closed = threading.Event(), threading.Event()
    with tempfile.NamedTemporaryFile(prefix="passgate-output-") as log:
        # A thread, so that a slow reader of stdout cannot hold up the time limit.
        copier = threading.Thread(target=_copy, args=(log, ended, closed), daemon=True)
        copier.start()
        try:
            env = {"PYTHONUNBUFFERED": "1", **os.environ}  # Python would hold back what it writes to a file
            outcome = run_process(
                command, cwd=Path.cwd(), env=env, log=Path(log.name), limit=limit, stop_when=closed.is_set, masked=False
            )
        finally:
            ended.set()
            copier.join()
    if closed.is_set():
        raise BrokenPipeError
    return outcome


def _copy(log: BinaryIO, ended: threading.Event, closed: threading.Event) -> None:
    try:
        while True:
            last = ended.wait(0.05)
            while data := log.read(1 << 16):
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
            if last:
                return
    except OSError:
        closed.set()


def claim(folder: Path, pattern: str) -> tuple[Path, str]:
    """A new empty file, whose name has the time in place of `{}`, and that time. No earlier file is overwritten."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        stamp = time.strftime("%Y%m%d_%H%M%S")
        path = folder / pattern.format(stamp)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            time.sleep(0.1)
        else:
            return path, stamp
