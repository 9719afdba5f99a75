"""Reads the text of valgrind's memcheck, where the processes of one run interleave their lines."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from passgate.analysis.sanitizer._evidence import MEMCHECK, UNSHOWN, VALGRIND, Evidence, Reader, add_frame, span
from passgate.analysis.sanitizer.model import SanitizerFinding, Severity
from passgate.language import phrase, t

_LINE = re.compile(r"(?<!=)==(?:[\d:.]{1,20} )?(\d+)==(?: (.*)|$)")
_FRAME = re.compile(r"(at|by) 0x[0-9a-f]+: (.+)", re.I)
_BLOCK = re.compile(r"is ([\d,]{1,26}) bytes (after|before|inside) an? (?:[\w-]+ ){0,3}block of size (\d[\d,]{0,25})")
_LAUNCHER = re.compile(r"(?:\S*/)?(?:(?:ba|da|z)?sh|env|make|ninja|ctest|timeout|mpirun|torchrun|\S+\.sh)(?: |$)")
_KINDS = {
    r"^Invalid read": phrase("invalid read"),
    r"^Invalid write": phrase("invalid write"),
    r"^Invalid free": phrase("invalid free"),
    r"^Mismatched": phrase("mismatched free"),
    r"^(?:Conditional jump|Use of uninit|Syscall param .{1,200} uninitialised)": phrase("uninitialised value"),
    r"^Syscall param": phrase("unaddressable argument"),
    r"^Source and destination overlap": phrase("overlap"),
    r"^Jump to the invalid": phrase("invalid jump"),
    r"are definitely lost": phrase("leak"),
    r"are indirectly lost": phrase("indirect leak"),
    r"are possibly lost": phrase("possible leak"),
}
_DEATH = r"^(?:Process terminating|Access not|Bad permissions|General Protection|Integer divide|Illegal opcode)"


def _number(text: str) -> int:
    return int("0" + text.replace(",", ""))


@dataclass
class _Process:
    previous: str = ""
    finding: SanitizerFinding | None = None
    stack: list[str] = field(default_factory=list)
    kinds: set[str] = field(default_factory=set)
    started: bool = False
    ended: bool = False
    sought_leaks: bool = False


class Valgrind(Reader):
    def __init__(self, evidence: Evidence, log: str, index: int) -> None:
        super().__init__(evidence, log, index)
        self._processes: dict[str, _Process] = {}
        self._commands: list[str] = []

    def feed(self, text: str, line: int) -> bool:
        if re.match(r"valgrind: ", text):
            self.evidence.tools.add(VALGRIND)
            self.evidence.gaps.setdefault("tool-error", text)
            return True
        if not (found := _LINE.search(text)) or "Sanitizer" in text.partition("0x")[0]:
            return False
        process, text = self._processes.setdefault(found[1], _Process()), found[2] or ""
        if frame := _FRAME.match(text):
            if frame[1].lower() == "at":
                self._begin_stack(process, line - 1)
            add_frame(process.stack, frame[2])
        elif not text:
            self._flush(process)
        elif process.finding and text.startswith("Address 0x"):
            _locate(process.finding, text)
        else:
            self._status(process, text, line)
        process.previous = text
        return True

    def close(self) -> None:
        gaps = self.evidence.gaps
        for pid, process in self._processes.items():
            self._flush(process)
            if process.started and not process.ended:
                gaps.setdefault("unfinished", t("process {} in {}", pid, self.log))
            elif process.started and not process.sought_leaks:
                gaps.setdefault("leaks", t("valgrind ran with --leak-check=no"))
        self.evidence.commands += self._commands

    def _status(self, process: _Process, text: str, line: int) -> None:
        evidence, lower = self.evidence, text.lower()
        if lower.startswith("memcheck, a memory error detector"):
            process.started, process.ended = True, False
            evidence.checks.add(MEMCHECK)
            evidence.tools.add(VALGRIND)
        elif lower.startswith("using valgrind"):
            evidence.tools.add(VALGRIND)
        elif lower.startswith("command: "):
            self._commands.append(text[9:])
        elif found := re.match(r"process terminating with default action of (signal .+)", text, re.I):
            evidence.fail(t("killed by {}", found[1]), killed=True)
        elif lower.startswith("total heap usage: 0 allocs"):
            evidence.gaps.setdefault("no-heap", self.log)
        elif lower.startswith(("leak summary", "all heap blocks were freed")):
            process.sought_leaks = True
        elif found := re.match(r"(definitely|possibly) lost: ([1-9][\d,]{0,25}) bytes", lower):
            # Without --leak-check=full a leak is only in this total, and the count of errors stays 0.
            kind = "leak" if found[1] == "definitely" else phrase("possible leak")
            if kind not in process.kinds:
                self._open(process, kind, text, line).size = _number(found[2])
                self._flush(process)
        elif found := re.match(r"error summary: ([\d,]{1,26}) errors(?:.{1,60}suppressed: ([1-9][\d,]*))?", lower):
            if _number(found[1]) and not process.kinds and process.started:
                self._open(process, UNSHOWN, text, line)
            self._flush(process)
            process.ended = True
            if found[2]:
                evidence.doubts["suppressed"] = found[2]

    def _begin_stack(self, process: _Process, line: int) -> None:
        """The line above a stack says what it is the stack of."""
        label = process.previous
        kind = next((kind for pattern, kind in _KINDS.items() if re.search(pattern, label, re.I)), None)
        if process.finding and not kind:
            name = phrase("freed") if "free'd" in label else phrase("allocated") if "alloc'd" in label else label
            process.stack = process.finding.related_stack(name)
        elif process.ended or re.search(_DEATH, label) or "still reachable" in label:
            process.stack = []  # a repeat after the summary, the program's death, or no fault
        else:
            finding = self._open(process, kind or re.split(r" of | in |[(:]", label.lower())[0], label, line)
            if size := re.search(r"of size (\d{1,20})|^([\d,]{1,26}) (?:\(.{1,80}\) )?bytes in", label):
                finding.size = _number(size[1] or size[2])
            finding.access = {"invalid read": "read", "invalid write": "write"}.get(finding.kind)  # not a message

    def _open(self, process: _Process, kind: str, headline: str, line: int) -> SanitizerFinding:
        self._flush(process)
        mild = kind == "possible leak" or headline.startswith(("Warning", "Open "))
        severity: Severity = "warning" if mild else "error"
        process.finding = SanitizerFinding(VALGRIND, kind, severity, headline, self.log, line)
        process.stack = process.finding.stack
        process.kinds.add(kind)
        return process.finding

    def _flush(self, process: _Process) -> None:
        if process.finding:
            self.evidence.add(process.finding, (self.index, process.finding.line))
        process.finding, process.stack = None, []


def _locate(finding: SanitizerFinding, text: str) -> None:
    if not (found := re.match(r"Address (0x[0-9a-fA-F]+) (?:is )?(.+)", text)):
        return
    finding.address, finding.position = found[1], found[2]
    if block := _BLOCK.search(text):
        distance, size = _number(block[1]), _number(block[3])
        offset = {"after": size + distance, "before": -distance, "inside": distance}[block[2]]
        finding.legal_range = span(int(found[1], 16) - offset, size)


def launcher_only(commands: list[str]) -> bool:
    """Whether valgrind watched a shell or the like, and none of the programs that it started."""
    return bool(commands) and all(_LAUNCHER.match(command) for command in commands)
