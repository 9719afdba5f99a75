"""What the readers gather from the logs, in bounded memory."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from passgate.analysis.sanitizer.model import SanitizerFinding
from passgate.analysis.shipped import shipped_data
from passgate.language import phrase

MSSANITIZER, ASAN, VALGRIND = "msSanitizer", "AddressSanitizer", "valgrind"
MEMCHECK = "valgrind memcheck"  # not a message
UNSHOWN = phrase("errors that this log does not show")
_KEPT = 1000  # different findings of each severity
_FRAMES = 32
_RUNTIME = re.compile(
    r"libsanitizer|compiler-rt|lib[al]san|__interceptor_|__asan_|vgpreload|vg_replace_|/usr/include/|sysdeps/"
    r"|libc\.so|libstdc\+\+|/tikcfw/|/ascend-toolkit/|/Ascend/cann"
)


def wording() -> Any:
    return shipped_data("sanitizer")


def add_frame(stack: list[str], frame: str) -> None:
    if len(stack) < _FRAMES:
        stack.append(frame)


def span(start: int, size: int) -> tuple[str, str]:
    return hex(start), hex(start + size)


@dataclass
class Evidence:
    kernel: str | None
    tools: set[str] = field(default_factory=set)
    checks: set[str] = field(default_factory=set)
    skipped_checks: set[str] = field(default_factory=set)
    gaps: dict[str, str] = field(default_factory=dict)  # a name in sanitizer.yaml, and the detail for its text
    doubts: dict[str, str] = field(default_factory=dict)  # likewise, for what could not be ruled out
    commands: list[str] = field(default_factory=list)  # the programs that valgrind watched
    started: int = 0
    finished: int = 0
    reports: int = 0
    elsewhere: int = 0
    asan_errors: int = 0  # in any kernel
    program_failure: str | None = None
    killed: bool = False
    instrumented: bool = False
    _found: dict[object, tuple[tuple[int, ...], SanitizerFinding]] = field(default_factory=dict)
    _kept: Counter[str] = field(default_factory=Counter)

    def wants(self, name: str) -> bool:
        """Whether a kernel is among those chosen: by a part of its name, as msSanitizer's own filter has it."""
        return not self.kernel or self.kernel in name

    def fail(self, how: str, killed: bool) -> None:
        if not self.killed:
            self.program_failure, self.killed = how, killed

    def add(self, finding: SanitizerFinding, order: tuple[int, ...]) -> None:
        self.tools.add(finding.tool)
        self.asan_errors += finding.tool == ASAN and finding.severity == "error"
        names = [finding.kernel or ""] if finding.tool == MSSANITIZER else ["", *finding.stack]
        if not any(map(self.wants, names)):
            self.elsewhere += 1
            return
        self.reports += 1
        finding.site = next((frame for frame in finding.stack if not _RUNTIME.search(frame)), None)
        place = tuple(finding.stack) or finding.address
        key = (finding.kind, finding.severity, finding.access, finding.kernel, place)
        # A leak is listed at exit and harms nothing before it, whenever its block was allocated.
        order = (finding.kind.endswith(("leak", "unused memory")), *order)
        if known := self._found.get(key):
            finding.count = known[1].count = known[1].count + 1
            if order < known[0]:
                self._found[key] = (order, finding)
        elif self._kept[finding.severity] < _KEPT:
            self._kept[finding.severity] += 1
            self._found[key] = (order, finding)

    def findings(self) -> list[SanitizerFinding]:
        return [finding for _, finding in sorted(self._found.values(), key=lambda entry: entry[0])]


class Reader:
    """One tool's reader of one stream of a log. Its patterns are searched for, since other output may come first."""

    def __init__(self, evidence: Evidence, log: str, index: int) -> None:
        self.evidence, self.log, self.index = evidence, log, index

    def feed(self, text: str, line: int) -> bool:
        """Take a line, and say whether it was this tool's."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
