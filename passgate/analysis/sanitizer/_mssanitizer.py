"""Reads msSanitizer's text: a frame per kernel launch, and findings inside and after the frames."""

from __future__ import annotations

import re
from collections import Counter

from passgate.analysis.sanitizer._evidence import MSSANITIZER, UNSHOWN, Evidence, Reader, add_frame
from passgate.analysis.sanitizer.model import SanitizerFinding, Severity
from passgate.language import phrase, t

_STATUS = re.compile(r"\[mssanitizer\] ?(.*)", re.I)
_REPORT = re.compile(r"(?<!=)====== (.*)")
_START = re.compile(r"Start (.{1,80}?) sanitizer on kernel (.+)", re.I)
_IDLE = re.compile(r"No active sanitizer tool on kernel (.+?)\.?$", re.I)
_FINISH = re.compile(r"Sanitizer finished on kernel (.+)\. (No error detected|See all detected errors)", re.I)
_HEAD = re.compile(r"(ERROR|WARNING|INFO|SUMMARY): ?(.*)", re.I)
_CHECK = re.compile(r"\b(?:mem|race|init|sync)check\b")
_LEAK = re.compile(r"(?:in)?direct leak of", re.I)
_SIZE = re.compile(r"of (?:size )?(\d{1,20})")
_PLACE = re.compile(r"at (0x[0-9a-f]+) on (\w+)", re.I)
_KINDS = {
    r"LeakCheck|direct leak": "leak",
    r"Potential (\w+) hazard": r"\1 hazard",
    r"Unpaired (\w+)": r"unpaired \1",
    r"Redundant (\w+)": r"redundant \1",
    r"Missing DCCI": phrase("missing DCCI"),
    r"Register \S+ was not reset": phrase("register not reset"),
}


def _kind(headline: str) -> str:
    for pattern, kind in _KINDS.items():
        if found := re.search(pattern, headline, re.I):
            return found.expand(kind)
    return re.split(r" of (?:size|\d)| detected|[(:.]", headline.lower())[0].strip() or "unnamed"


class MsSanitizer(Reader):
    def __init__(self, evidence: Evidence, log: str, index: int) -> None:
        super().__init__(evidence, log, index)
        self._running: Counter[str] = Counter()
        self._kernel: str | None = None
        self._launch = 0
        self._finding: SanitizerFinding | None = None
        self._stack: list[str] = []
        self._severity: Severity = "error"
        self._reported = False
        self._serials: dict[int, int] = {}  # a launch, and the last event that was reported in it

    def feed(self, text: str, line: int) -> bool:
        if found := _STATUS.search(text):
            self._status(found[1], line)
        elif found := _REPORT.search(text):
            # Test runners draw rules of the same signs, so only a heading shows that the tool is speaking.
            if not (self._finding or re.match("(?:ERROR|WARNING):", found[1], re.I)) or text.endswith("=="):
                return False
            self._report(found[1], line)
        elif "cannot be preloaded" in text and "mssanitizer" in text:
            self.evidence.gaps.setdefault("hook", text)
        elif not re.search(r">>>>> MindStudio <<<<<", text):
            return False
        self.evidence.tools.add(MSSANITIZER)
        return True

    def close(self) -> None:
        self._flush()
        if cut := [name for name, left in self._running.items() if left > 0 and self.evidence.wants(name)]:
            self.evidence.gaps.setdefault("unfinished", t("kernel {} in {}", cut[0], self.log))

    def _status(self, text: str, line: int) -> None:
        evidence, lower = self.evidence, text.lower()
        ours = self._kernel is None or evidence.wants(self._kernel)
        if found := _START.match(text):
            self._start(found[2].strip('"'), _CHECK.findall(found[1].lower()))
        elif found := _IDLE.match(text):
            self._start(found[1].strip('"'), [])
        elif found := _FINISH.match(text):
            self._finish(found[1].strip('"'), found[2].lower().startswith("see"), line)
        elif lower.startswith("user program") and "exited" in lower:
            evidence.fail(text, killed="by signal" in lower)
        elif "temporarily ignored" in lower:
            if ours:
                evidence.skipped_checks.update(_CHECK.findall(lower))
                evidence.gaps.setdefault("ignored-check", text)
        elif "undetected" in lower or "unreliable" in lower:
            evidence.gaps.setdefault("dropped-records", text)
        elif "was not reset" in lower:
            self._open(text.partition(":")[2].strip(), "warning", line)
        elif lower.startswith(("error", "[error]")):
            evidence.gaps.setdefault("tool-error", text)

    def _start(self, kernel: str, checks: list[str]) -> None:
        self._flush()
        self._kernel = kernel
        self._launch += 1
        self._running[kernel] += 1
        if not self.evidence.wants(kernel):
            return
        if not checks:
            self.evidence.gaps.setdefault("idle", kernel)
            return
        self.evidence.started += 1
        self.evidence.checks.update(checks)
        if "racecheck" not in checks:  # it alone is known to refuse a kernel that is not instrumented
            self.evidence.doubts["instrumented-kernel"] = ""
        if "memcheck" not in checks:
            self.evidence.doubts["no-memcheck"] = ""

    def _finish(self, kernel: str, faulty: bool, line: int) -> None:
        if faulty and not self._reported:
            self._kernel = kernel
            self._open(UNSHOWN.capitalize(), "error", line)
        self._flush()
        if self.evidence.wants(kernel):
            self.evidence.finished += 1
            if self._running[kernel] <= 0:
                self.evidence.gaps.setdefault("no-start", t("kernel {} in {}", kernel, self.log))
        self._running[kernel] -= 1
        if self._running[kernel] <= 0:
            del self._running[kernel]
        # Several processes may share the log, and then frames overlap.
        self._kernel = next(reversed(self._running), None)
        self._reported = self._reported and bool(self._running)

    def _report(self, text: str, line: int) -> None:
        if head := _HEAD.match(text):
            self._flush()
            if (level := head[1].lower()) in ("error", "warning"):
                self._open(head[2], "error" if level == "error" else "warning", line)
        elif self._finding and _LEAK.match(text):
            if self._finding.size is None:  # the heading of the list, which is no leak of its own
                self._finding = None
            self._open(text, self._severity, line)
        elif self._finding:
            self._detail(self._finding, text)

    def _open(self, headline: str, severity: Severity, line: int) -> None:
        self._flush()
        finding = SanitizerFinding(MSSANITIZER, _kind(headline), severity, headline, self.log, line)
        finding.kernel = self._kernel
        if size := _SIZE.search(headline):
            finding.size = int(size[1])
        if access := re.search(r"\b(read|write)\b", finding.kind):
            finding.access = access[1]
        if race := re.search(r"detected at (\w+) in (.+?)(?: on device \d+)?:$", headline):
            finding.position, finding.kernel = t("on {}", race[1]), race[2].strip('"')
        self._finding, self._stack, self._severity = finding, finding.stack, severity
        self._reported = self._reported or self._kernel is not None

    def _detail(self, finding: SanitizerFinding, text: str) -> None:
        if frame := re.match(r"#\d+ (.+)", text):
            add_frame(self._stack, frame[1])
            return
        if serial := re.search(r"serialNo: ?(\d{1,20})", text):
            if finding.serial is None:
                finding.serial = int(serial[1])
            else:  # the other access of a race
                self._stack = finding.related_stack(text)
        if place := _PLACE.search(text):
            finding.address, finding.position = place[1], t("on {}", place[2])
        elif offset := re.search(r"\(\)\+(0x[0-9a-f]+)", text):
            finding.address = finding.address or offset[1]
        if named := re.match(r"(?:at 0x\w+ on \w+(?: when \w+ data)?|from \w+ to \w+) in (.+)", text):
            finding.kernel = named[1].strip('"')
        if core := re.search(r"in block (.{1,200}? on device \d+)", text):
            finding.core = finding.core or core[1]
        if legal := re.search(r"\[(0x[0-9a-f]+), ?(0x[0-9a-f]+)\)", text):
            finding.legal_range = (legal[1], legal[2])

    def _flush(self) -> None:
        finding, self._finding = self._finding, None
        if finding is None:
            return
        launch, serial = self._launch, finding.serial or 0
        if finding.kernel is not None:
            if len(self._serials) < 1000:
                self._serials[launch] = max(serial, self._serials.get(launch, 0))
        elif serial:  # the host's faults are printed late, and their number says when they happened
            launch = next((at for at, last in self._serials.items() if last > serial), launch)
        self.evidence.add(finding, (self.index, launch, serial, finding.line))
