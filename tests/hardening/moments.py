"""Running a command in a fork of this process, and killing it at a chosen moment.

A command's life is a series of ticks. A moment is the Nth tick of one kind, so a seed finds the same place again,
and no kill is spent on starting Python. Only one that lingers, to land inside a child process, depends on the clock.
"""

import contextlib
import ctypes
import os
import signal
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from passgate.engine.process import children
from passgate.engine.store.journal import Journal

KINDS = {
    "command": "while a step's command runs",
    "git": "while git runs",
    "file": "before a file of the run is written, moved or deleted",
    "tree": "before a file of the working tree is changed",
    "before": "before a journal line, such as a receipt",
    "within": "within a journal line",
    "after": "just after a journal line",
}
_CHANGES = ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink", "os.truncate")
_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Moment:
    kind: str
    number: int
    share: float
    """How much of a journal line is written, or of the longest linger goes by."""
    family: bool
    """Its process group and its keepers die with it, so that none of them can tidy up."""


class Ticks:
    """Make one in a process: an audit hook cannot be taken off again."""

    def __init__(self):
        self._listener = None
        self._root = ""
        sys.addaudithook(self._audit)

    def _audit(self, event, args):
        if not self._listener:
            return
        if event == "subprocess.Popen" and args[0] == "git":
            self._listener("git")
        elif event in _CHANGES or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
            path = str(args[event in ("os.rename", "os.symlink")])
            ours = "/.passgate" in path or "/.git/passgate" in path
            self._listener("tree" if path.startswith(self._root) and not ours else "file")

    @contextlib.contextmanager
    def told_to(self, listener, root):
        append, wait = Journal.append, children._Child.wait

        def appending(journal, *args, **fields):
            listener("before")
            start, entry = journal._end, append(journal, *args, **fields)
            # No signal can be aimed at the middle of one write, so the line is cut back to where it would have got.
            listener("within", lambda share: os.truncate(journal.path, start + int(share * (journal._end - start))))
            listener("after")
            return entry

        def waiting(child, seconds):
            if not child.pid:
                listener("command")
            return wait(child, seconds)

        self._listener, self._root = listener, f"{root}/"
        try:
            with mock.patch.object(Journal, "append", appending), mock.patch.object(children._Child, "wait", waiting):
                yield
        finally:
            self._listener = None

    def trace(self, project, words):
        """The command's result, and the kinds of all its ticks."""
        kinds = []
        with self.told_to(lambda kind, *_: kinds.append(kind), project.root):
            return project(*words), kinds

    def kill(self, project, words, moment):
        """The command's exit code, or None if it got as far as the moment."""
        sys.stdout.flush()
        if not (pid := os.fork()):
            self._await_death(project, words, moment)
        _, status = os.waitpid(pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            return os.waitstatus_to_exitcode(status)
        for child in _children(pid) if moment.family else ():
            os.kill(child, signal.SIGKILL)
        (os.killpg if moment.family else os.kill)(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        return None

    def _await_death(self, project, words, moment):
        """It stops itself, so that its children can be listed before it is killed."""
        seen, code = 0, 70

        def stop(*_):
            os.kill(os.getpid(), signal.SIGSTOP)

        def listen(kind, tear=None):
            nonlocal seen
            seen += kind == moment.kind
            if kind != moment.kind or seen != moment.number:
                return
            if kind == "git":  # which is only about to start
                signal.signal(signal.SIGALRM, stop)
                signal.setitimer(signal.ITIMER_REAL, 0.0001 + 0.005 * moment.share)
                return
            if tear:
                tear(moment.share)
            if kind == "command":
                time.sleep(0.06 * moment.share)
            stop()

        try:
            os.setsid()
            with self.told_to(listen, project.root):
                result = project(*words)
            signal.setitimer(signal.ITIMER_REAL, 0)
            project.write("../printed", result.text)
            code = result.code
        except BaseException:
            project.write("../printed", traceback.format_exc())
        finally:
            os._exit(code)


def _children(pid):
    return [int(child) for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()]


def adopt_orphans():
    """From now on, whatever outlives a killed command becomes a child of this process, and so cannot hide."""
    assert ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def survivors(patience):
    """The command lines of the orphans that do not end by themselves. They are killed."""
    deadline, found = time.monotonic() + patience, []
    while children := _children(os.getpid()):
        for pid in children:
            if not os.waitpid(pid, os.WNOHANG)[0] and time.monotonic() > deadline:
                found.append(Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").strip())
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        time.sleep(0.002)
    return found
