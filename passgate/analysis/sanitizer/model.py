"""What a memory checker found, and what a run of it proves."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from passgate.analysis.verdicts import Judgement, Verdict
from passgate.language import phrase

Severity = Literal["error", "warning"]
_SHOWN = phrase("pass"), phrase("error")  # a verdict and a severity are translated where they are shown
_STACKS = 4


@dataclass
class SanitizerFinding:
    tool: str
    kind: str
    severity: Severity
    headline: str
    log: str
    line: int
    access: str | None = None  # read or write
    size: int | None = None
    address: str | None = None
    legal_range: tuple[str, str] | None = None  # the end is outside it
    position: str | None = None  # the tool's words for where the address lies
    kernel: str | None = None
    core: str | None = None
    serial: int | None = None  # msSanitizer's number for the event
    site: str | None = None  # the innermost frame outside the toolkit and the runtime libraries
    stack: list[str] = field(default_factory=list)  # innermost first
    related: dict[str, list[str]] = field(default_factory=dict)  # other stacks, such as the allocation's
    count: int = 1

    def related_stack(self, label: str) -> list[str]:
        return self.related.setdefault(label, []) if len(self.related) < _STACKS else []


@dataclass(frozen=True)
class Sanitized(Judgement):
    tools: list[str]
    checks: dict[str, Verdict]
    findings: list[SanitizerFinding]  # earliest first; repeats of one fault are one entry
    lead: SanitizerFinding | None  # the earliest error, or else the earliest warning
    reports: int  # all the reports behind `findings`, with repeats and those past the list's limit
    kernel: str | None
    kernels_started: int
    kernels_finished: int
    elsewhere: int  # reports outside the chosen kernel
    program_failure: str | None
    gaps: list[str]  # names of what went unchecked
    not_ruled_out: list[str]
