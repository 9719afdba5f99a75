"""What one process logged: PyPTO's lines, in every version's wording, replayed into a record."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from sys import intern
from typing import NamedTuple

from passgate.analysis.timings.model import Execution, StepTimer

WORDS = (
    b" pass <",
    b"Runtime of pass ",
    b"queue size:",
    b"finish compile",
    b"] Step ",
    b"operation size is:",
    b"] is skipped.",
    b"] does not exist.",
    b"Compile stage terminates",
)
"""Every wanted line holds one."""

# PyPTO's pipeline holds these once, early on. One of them coming again means a new function of the same name.
OPENING_PASSES = frozenset({"InferTensorFormat", "RemoveRedundantReshape", "ExpandFunction"})

_STAMP = re.compile(r"(?:\((\d{1,18})\):)?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3})")
_PREFIX = re.compile(r"\[[A-Z ]{5}\] PYPTO" + _STAMP.pattern)

# Nearly all wanted lines are a Pass's start and then its end, which are read together. The last group takes any other.
_WHEN = r"(.{19}\....) \[[^ ]*+"
_PAIR_OR_LINE = re.compile(
    rf"\[INFO \] PYPTO\(([0-9]{{1,18}}+)\):{_WHEN}(?<=\]:Apply) pass <([^>]++)> on function: (.+)\.\n"
    rf"\[INFO \] PYPTO\(\1\):{_WHEN} Runtime of pass \3 for program [^ ]*+ function \4 is ([0-9]{{1,18}}+) us\.\n"
    r"|(.*+)\n",
    re.ASCII,
)


def stamp(line: str) -> tuple[int | None, datetime | None]:
    """A line's thread and time. r0.1.x logs no thread."""
    match = _PREFIX.search(line) or _STAMP.search(line)
    if not match:
        return None, None
    return int(match[1]) if match[1] else None, _time(match[2])


def _time(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


class Started(NamedTuple):
    name: str
    function: str
    when: datetime | None


@dataclass(slots=True)
class Function:
    """One function's way through the pipeline."""

    name: str
    ops: int | None = None
    executions: list[Execution] = field(default_factory=list)
    stopped_on_purpose: bool = False


@dataclass
class Process:
    pid: int | None
    files: list[Path] = field(default_factory=list)
    executions: list[Execution] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    steps: list[StepTimer] = field(default_factory=list)
    starts: int = 0
    queued: int = 0
    finished: int = 0
    queue_has_holes: bool = False
    running: dict[int | None, Started] = field(default_factory=dict)  # by thread
    never_ended: list[Started] = field(default_factory=list)
    never_started: list[Execution] = field(default_factory=list)
    failed: dict[str, None] = field(default_factory=dict)
    skipped: dict[str, None] = field(default_factory=dict)
    torn_lines: int = 0
    gaps: list[tuple[Path, Path]] = field(default_factory=list)
    _queue_size: int = 0
    _current: dict[str, Function] = field(default_factory=dict)
    _latest: dict[int | None, Function] = field(default_factory=dict)  # by thread
    _ops: dict[int | None, int] = field(default_factory=dict)  # by thread, until the Pass's end line names the function

    @property
    def active(self) -> bool:
        """False for a process that only imported the compiler."""
        return bool(self.functions or self.starts or self.queued or self.finished or self.failed or self.torn_lines)

    @property
    def drained(self) -> bool:
        return 0 < self.queued == self.finished and not self.running

    def feed_all(self, text: str, feed_other: Callable[[str], None] | None = None) -> None:
        """Many lines. `feed_other` takes those that may have a prefix, and so be another process's."""
        feed, when, pid, executions = feed_other or self.feed, datetime.fromisoformat, self.pid, self.executions
        record, same_tid, thread = None, "", 0
        for tid, start, name, function, end, us, line in _PAIR_OR_LINE.findall(text):
            if not tid:
                feed(line)
                record = None
                continue
            try:
                began: datetime | None = when(start)
                ended: datetime | None = when(end)
            except ValueError:
                began, ended = _time(start), _time(end)
            self.starts += 1
            if record and tid == same_tid and function == record.name and name not in OPENING_PASSES:
                # The next Pass on the same function, which is all that most lines say.
                executions.append(execution := Execution(intern(name), record.name, int(us), pid, thread, began, ended))
                record.executions.append(execution)
                continue
            if (thread := int(tid)) in self.running:
                self.never_ended.append(self.running.pop(thread))
            self._record(Execution(intern(name), intern(function), int(us), pid, thread, began, ended))
            record, same_tid = self._latest[thread], tid

    def feed(self, line: str) -> None:
        for word, pattern, handle in _LINES:
            if word in line and (match := pattern.search(line)):
                handle(self, match)
                return

    def _start(self, match: re.Match[str]) -> None:
        thread, when = stamp(match.string)
        if thread in self.running:
            self.never_ended.append(self.running[thread])
        self.running[thread] = Started(match[1], match[2], when)
        self.starts += 1

    def _end(self, match: re.Match[str]) -> None:
        name, function = intern(match[1]), intern(match[2])
        thread, when = stamp(match.string)
        started = self.running.pop(thread, None)
        if started and (started.name != name or started.function != function):
            self.never_ended.append(started)
            self._ops.pop(thread, None)
            started = None
        execution = Execution(name, function, int(match[3]), self.pid, thread, started.when if started else None, when)
        if not started:
            self.never_started.append(execution)
        self._record(execution)

    def _record(self, execution: Execution) -> None:
        record = self._current.get(execution.function)
        if record is None or execution.name in OPENING_PASSES:
            record = self._function(execution.function, execution.name)
        self._latest[execution.tid] = record
        self.executions.append(execution)
        record.executions.append(execution)
        if self._ops:
            record.ops = self._ops.pop(execution.tid, record.ops)

    def _function(self, function: str, pass_name: str | None = None) -> Function:
        record = self._current.get(function)
        again = (
            record is not None
            and pass_name in OPENING_PASSES
            and any(execution.name == pass_name for execution in record.executions)
        )
        if record is None or again:
            record = self._current[function] = Function(function)
            self.functions.append(record)
        return record

    def _op_count(self, match: re.Match[str]) -> None:
        thread, _ = stamp(match.string)
        started = self.running.get(thread)
        function = match[1] or (started.function if started else None)
        if function is None or (started and started.function == function):
            self._ops[thread] = int(match[2])
        else:
            self._function(function).ops = int(match[2])

    def close(self) -> None:
        """Keep the op count of a function whose Pass never ended."""
        for thread, ops in self._ops.items():
            if started := self.running.get(thread):
                self._function(started.function, started.name).ops = ops
            elif (latest := self._latest.get(thread)) and latest.ops is None:
                latest.ops = ops

    def _queue(self, match: re.Match[str]) -> None:
        size = int(match[1])
        self.queue_has_holes |= size > self._queue_size + 1
        self._queue_size = size
        self.queued += 1
        self._current.pop(match[2], None)

    def _finish(self, _: re.Match[str]) -> None:
        self.finished += 1

    def _step(self, match: re.Match[str]) -> None:
        self.steps.append(StepTimer.of(match))

    def _fail(self, match: re.Match[str]) -> None:
        self.failed[match[1]] = None

    def _skip(self, match: re.Match[str]) -> None:
        self.skipped[match[1]] = None

    def _stop(self, match: re.Match[str]) -> None:
        if latest := self._latest.get(stamp(match.string)[0]):
            latest.stopped_on_purpose = True

    def _torn(self, _: re.Match[str]) -> None:
        self.torn_lines += 1


# Every pattern runs on to the text after its last value, so that a torn line cannot give half a number.
_LINES: list[tuple[str, re.Pattern[str], Callable[[Process, re.Match[str]], None]]] = [  # not a message
    (word, re.compile(pattern), handle)
    for word, pattern, handle in (
        ("Apply pass <", r"Apply pass <([^>]+)> on function: (.+)\.", Process._start),
        ("Runtime of", r"Runtime of pass (\S+) for program(?>.*? function )(.+?) is (\d{1,18}) us", Process._end),
        ("queue size", r"Stashed function queue size: ?(\d{1,18}), push function: (.*?) ?\.\s*$", Process._queue),
        ("finish compile", r"Stashed function idx: ?\d+ finish compile", Process._finish),
        ("] Step ", StepTimer.LINE, Process._step),
        ("size is:", r"Function(?:\[(.+)\])? operation size is: (\d{1,18}) after expansion", Process._op_count),
        ("Run pass <", r"Run pass <([^>]+)> failed", Process._fail),
        ("not exist", r"Pass \[([^\]]+)\] does not exist\.", Process._fail),
        ("is skipped", r"Pass \[([^\]]+)\] is skipped\.", Process._skip),
        ("terminates", r"Compile stage terminates after \w+\.", Process._stop),
        (" pass ", r"Runtime of pass \S+ for program|Apply pass <", Process._torn),
    )
]
