"""Reads the text of AddressSanitizer and LeakSanitizer."""

from __future__ import annotations

import re

from passgate.analysis.sanitizer._evidence import ASAN, Evidence, Reader, add_frame, span
from passgate.analysis.sanitizer.model import SanitizerFinding, Severity
from passgate.language import phrase, t

_HEAD = re.compile(r"ERROR: (?:Address|Leak)Sanitizer:? (.+)", re.I)
_SUMMARY = re.compile(r"SUMMARY: (?:Address|Leak)Sanitizer: (.+)", re.I)
_LEAK = re.compile(r"\b(Direct|Indirect) leak of (\d{1,20}) byte\(s\) in \d+ object\(s\)", re.I)
_STARTED = re.compile(r"==(\d+)== ?AddressSanitizer Init done", re.I)
_BROKEN = re.compile(
    r"ASan runtime does not come first|LeakSanitizer has encountered a fatal error|Sanitizer:? CHECK failed"
    r"|Shadow memory range interleaves|ReserveShadowMemoryRange failed|Sanitizer: ERROR: "
)
_UNDEFINED = re.compile(r"(?<!\S)(\S+:\d+:\d+): runtime error: (.+)")
_FRAME = re.compile(r"#\d+ 0x[0-9a-f]+ (?:in )?(.+)", re.I)
_LABEL = re.compile(r"((?:previously )?allocated|freed|Thread \S+ created) by .{1,200} here:")
_GLOBAL = re.compile(r"global variable .{1,2000} \((0x[0-9a-f]+)\) of size (\d{1,20})")
_VARIABLE = re.compile(r"\[(\d{1,20}), (\d{1,20})\) ('.{0,200}').{0,40}<== Memory access at offset (\d{1,20}) (.+)")
_SIGNALS = ("ABRT", "FPE", "ILL", "TRAP")  # caught by the tool, but no fault of memory


def _kind(headline: str) -> str:
    if headline.startswith("attempting free"):
        return "bad-free"
    if headline.startswith("requested allocation size"):
        return "allocation-size-too-big"
    return re.split(r" on | \(|:| 0x", headline.removeprefix("attempting "))[0]


class AddressSanitizer(Reader):
    def __init__(self, evidence: Evidence, log: str, index: int) -> None:
        super().__init__(evidence, log, index)
        self._finding: SanitizerFinding | None = None
        self._stack: list[str] = []
        self._processes: set[str] = set()
        self._ended = 0
        self._reporting = False

    def feed(self, text: str, line: int) -> bool:
        if found := _HEAD.search(text):
            self._head(found[1], line)
        elif found := _LEAK.search(text):
            if self._finding and self._finding.size is None and self._finding.kind == "leak":
                self._finding = None  # the heading of the list
            kind = "leak" if found[1].lower() == "direct" else phrase("indirect leak")
            self._open(kind, found[0], line).size = int(found[2])
            self._reporting = True
        elif found := _SUMMARY.search(text):
            if not self._reporting:  # the report's top is cut off
                self._open("leak" if "leaked" in found[1] else found[1].split()[0], found[1], line)
            self._flush()
            self._reporting = False
            self._ended += 1
        elif found := _STARTED.search(text):
            self._processes.add(found[1])
        elif "addresssanitizer exit stats" in text.lower():  # printed after the search for leaks
            self._ended += 1
            self.evidence.checks.add("address")
        elif "==Added Global[" in text:
            self.evidence.instrumented = True
        elif _BROKEN.search(text):
            self.evidence.gaps.setdefault("tool-error", text)
        elif "runtime error: " in text and (found := _UNDEFINED.search(text)):
            self._open(phrase("undefined behaviour"), found[2], line, "warning").stack.append(found[1])
            self._flush()
        else:
            if self._finding:
                self._detail(self._finding, text)
            return False
        self.evidence.tools.add(ASAN)
        return True

    def close(self) -> None:
        self._flush()
        if (cut := len(self._processes) - self._ended - self._reporting) > 0:
            self.evidence.gaps.setdefault("asan-unfinished", t("{} of {} in {}", cut, len(self._processes), self.log))

    def _head(self, headline: str, line: int) -> None:
        self._flush()
        self._reporting = True
        if headline.startswith(("failed to", "out of memory")):
            self.evidence.gaps.setdefault("tool-error", headline)
        elif headline.startswith(_SIGNALS):
            self.evidence.fail(t("killed by {}", f"SIG{headline.split()[0]}"), killed=True)
        else:
            self.evidence.checks.add("address")
            finding = self._open("leak" if "memory leaks" in headline.lower() else _kind(headline), headline, line)
            if address := re.search(r"(?:address|on|ed:) (0x[0-9a-f]+)", headline):
                finding.address = address[1]

    def _open(self, kind: str, headline: str, line: int, severity: Severity = "error") -> SanitizerFinding:
        self._flush()
        self._finding = SanitizerFinding(ASAN, kind, severity, headline, self.log, line)
        self._stack = self._finding.stack
        return self._finding

    def _detail(self, finding: SanitizerFinding, text: str) -> None:
        if found := _FRAME.search(text):
            add_frame(self._stack, found[1])
        elif found := re.search(r"\b(READ|WRITE) (?:of size (\d{1,20})|memory access)", text):
            finding.access, finding.size = found[1].lower(), int(found[2]) if found[2] else None
        elif found := _LABEL.search(text):
            self._stack = finding.related_stack(found[1].removeprefix("previously "))
        elif " is located in stack of " in text:
            self._stack = finding.related_stack(phrase("frame"))
        elif (found := re.search(r" is located (.+)", text)) and finding.legal_range is None:
            finding.position = re.split(r" \[0x| \(0x", found[1])[0]
            if region := re.search(r"region \[(0x[0-9a-f]+), ?(0x[0-9a-f]+)\)", text):
                finding.legal_range = (region[1], region[2])
            elif variable := _GLOBAL.search(text):
                finding.legal_range = span(int(variable[1], 16), int(variable[2]))
        elif (found := _VARIABLE.search(text)) and finding.address and finding.legal_range is None:
            start, end, offset = int(found[1]), int(found[2]), int(found[4])
            finding.legal_range = span(int(finding.address, 16) - offset + start, end - start)
            finding.position = found[5].replace("this variable", f"the variable {found[3]}")  # not a message

    def _flush(self) -> None:
        if self._finding:
            self.evidence.add(self._finding, (self.index, self._finding.line))
        self._finding = None
