"""A log's errors, first one first, with what they mean and what to try next."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from passgate._util.templating import render
from passgate.analysis.failures import cuda
from passgate.analysis.failures.lines import lines
from passgate.analysis.failures.noise import Scrubber
from passgate.analysis.failures.nonfinite import NonFinite, nonfinite, numpy_report, shows_check
from passgate.analysis.failures.scan import LONGEST_WAIT, Found, Kind, Scanner, shown
from passgate.analysis.failures.signature import identity
from passgate.analysis.shipped import shipped_data
from passgate.analysis.verdicts import Verdict
from passgate.language import joined, said, t, translated

_EACH_KIND = 20
"""Counted by kind, so that a flood of logged complaints cannot push out the exception that ends the run."""
_BEFORE, _AFTER = 4, 3
_WIDTH = 400
_HEAD = 4096
_NAN = re.compile(r"(?<![\w/.])nan(?![\w/])")
_NOT_FINITE = re.compile(r"(?i)(?<![\w/.])(?:nan|inf)(?![\w/])")
_PADDLE = re.compile(r"paddle|flags_c(?:heck|udnn)_|\(external\) |\[hint: |\[precision]|cuda error\(|place\(gpu")
"""Its name, or a form that only it prints."""


@dataclass(frozen=True)
class Error:
    kind: Kind
    line: int
    text: str
    test: str
    site: str
    count: int
    context: list[tuple[int, str]]
    """The lines around the first time, with their numbers."""


@dataclass(frozen=True)
class Advice:
    text: str
    text_zh: str
    switches: list[str]


@dataclass(frozen=True)
class Digest:
    verdict: Verdict
    summary: str
    """One line; empty for a log without errors."""
    lines: int
    errors: list[Error]
    more: int
    """How many later reports are in no error's count."""
    first_nonfinite: NonFinite | None
    first_nan: NonFinite | None
    cuda: list[cuda.CudaError]
    advice: list[Advice]
    switches: list[str]

    def meanings(self) -> Iterator[str]:
        """A line on the first Inf or NaN, and on each CUDA error."""
        if first := self.first_nonfinite:
            counts = "" if first.num_nan is None else t(", with {} Inf and {} NaN", first.num_inf, first.num_nan)
            yield t("First Inf or NaN: {} (line {})", first.op, first.line) + counts
        if (nan := self.first_nan) and nan != first:
            yield t("First NaN, later: {} (line {})", nan.op, nan.line)
        for error in self.cuda:
            called = " ".join(str(part) for part in (error.code, error.name) if part)
            yield t("CUDA error {} (line {}): {}", called, error.line, error.meaning)


def digest(log: Path) -> Digest:
    """Reads the log once, so it may be a pipe."""
    reading = _Reading()
    for number, text in lines(log):
        reading.feed(number, text)
    errors, more = reading.close()
    verdict: Verdict = "pass"
    summary = ""
    if errors:
        # numpy also warns of an Inf that does no harm, as inside a sigmoid.
        verdict = "warning" if errors[0].kind == "warning" and not reading.spread else "fail"
        summary = _summary(errors[0], reading.first_nonfinite)
    elif not reading.head:
        verdict, summary = "inconclusive", t("the log is empty. Save stderr too, with 2>&1.")
    elif len(re.findall("[\0\ufffd]", reading.head)) > len(reading.head) / 4:
        verdict, summary = "inconclusive", t("the log is not UTF-8 text. Unpack it, or save it as UTF-8.")
    advice = _advice(reading, errors)
    return Digest(
        verdict=verdict,
        summary=summary,
        lines=reading.lines,
        errors=errors,
        more=more,
        first_nonfinite=reading.first_nonfinite,
        first_nan=reading.first_nan,
        cuda=list(reading.cuda.values()),
        advice=advice,
        switches=list(dict.fromkeys(switch for item in advice for switch in item.switches)),
    )


def as_markdown(result: Digest) -> str:
    return render("findings/digest.md.j2", result=result).strip()


def headline(error: Error) -> str:
    return joined(filter(None, [error.test, error.text or t("failed")]), ": ")


class _Reading:
    """The scanner is given positions, not line numbers, since a progress bar puts many pieces on one line."""

    def __init__(self) -> None:
        self.lines = 0
        self.head = ""
        self.first_nonfinite: NonFinite | None = None
        self.first_nan: NonFinite | None = None
        self.shows_nan = False
        self.checks_nan = False
        self.of_paddle = False
        self.numpy_line: int | None = None
        """Where numpy first reported an Inf or a NaN."""
        self.spread = False
        """Whether the program printed one after that."""
        self.trapped: int | None = None
        """The line at which the check for NaN stopped a kernel. The CUDA errors after it come from that."""
        self.cuda: dict[int | str, cuda.CudaError] = {}
        self._scanner = Scanner()
        self._scrub = Scrubber()
        self._position = 0
        self._recent: deque[tuple[int, str]] = deque(maxlen=LONGEST_WAIT + 4 * _BEFORE)
        self._errors: dict[str, Error] = {}
        self._counts: Counter[str] = Counter()
        self._kept: Counter[Kind] = Counter()
        self._dropped: Counter[Kind] = Counter()
        self._unfinished: list[tuple[int, Error]] = []

    def feed(self, number: int, text: str) -> None:
        self.lines = number
        self._position += 1
        self._recent.append((number, text[:_WIDTH]))
        if len(self.head) < _HEAD:
            self.head += text[:_HEAD].strip()
        if self._unfinished:
            self._unfinished = [(end, error) for end, error in self._unfinished if self._position <= end]
            for _, error in self._unfinished:
                error.context.append(self._recent[-1])
        lower = text.lower()
        self.of_paddle = self.of_paddle or self.checks_nan or bool(_PADDLE.search(lower))
        if self.numpy_line and not self.spread and ("nan" in lower or "inf" in lower):
            is_source = self._recent[-2][1].find("Warning: ") > 0 and text.startswith("  ")  # the line that warned
            self.spread = not is_source and bool(_NOT_FINITE.search(text))
        if " encountered in " in text:
            self._add_numpy(number, text)
        if not self.checks_nan and "nan" in lower:
            self.shows_nan = self.shows_nan or bool(_NAN.search(lower))
            self.checks_nan = shows_check(text)
        for found in self._scanner.feed(self._position, text):
            self._add(found)
        text = self._scanner.unclaimed
        if text and not text.startswith(" ") and (cuda.recognise(text, number) or nonfinite(text, number)):
            self._add(Found("message", self._position, text))

    def close(self) -> tuple[list[Error], int]:
        for found in self._scanner.close():
            self._add(found)
        # A runner's list of failed tests repeats its reports, and its last word repeats any error.
        repeats = {"failed"} if self._kept["test"] else set()
        others = self._kept.total() - self._kept["warning"]
        repeats |= {"ending"} if others > self._kept["ending"] else set()
        repeats |= {"warning"} if others else set()  # it must not take the place of an error
        errors = [replace(e, count=self._counts[key]) for key, e in self._errors.items() if e.kind not in repeats]
        errors.sort(key=lambda error: error.line)  # one rank's error may be whole only after another's later one
        self.cuda = dict(sorted(self.cuda.items(), key=lambda item: item[1].line))
        return errors, sum(count for kind, count in self._dropped.items() if kind not in repeats)

    def _add_numpy(self, number: int, text: str) -> None:
        if not (found := numpy_report(text, number)):
            return
        report, is_nan = found
        self.numpy_line = self.numpy_line or number
        self.first_nonfinite = self.first_nonfinite or report
        self.first_nan = self.first_nan or (report if is_nan else None)
        if "Warning: " in text:
            self._add(Found("warning", self._position, text.strip()))

    def _add(self, found: Found) -> None:
        at = max(0, len(self._recent) - 1 - (self._position - found.line))
        line = self._recent[at][0]
        if report := nonfinite(found.text, line):
            self.first_nonfinite = self.first_nonfinite or report
            self.first_nan = self.first_nan or (report if report.num_nan else None)
            if found.kind == "fatal":
                self.trapped = self.trapped or line
        if (error := cuda.recognise(found.text, line)) and len(self.cuda) < _EACH_KIND:
            self.cuda.setdefault(error.code or error.name, error)
        key = identity(replace(found, text=found.text[: 5 * _WIDTH]), self._scrub)
        if key not in self._errors:
            if self._kept[found.kind] == _EACH_KIND:
                self._dropped[found.kind] += 1
                return
            self._kept[found.kind] += 1
            context = list(self._recent)[max(0, at - _BEFORE) : at + _AFTER + 1]
            self._errors[key] = Error(found.kind, line, shown(found.text[:_WIDTH]), found.test, found.site, 0, context)
            self._unfinished.append((found.line + _AFTER, self._errors[key]))
        self._counts[key] += 1


def _summary(first: Error, report: NonFinite | None) -> str:
    if report and report.line == first.line:
        return t("line {}: the first Inf or NaN comes from {}", first.line, report.op)
    return t("line {}: {}", first.line, headline(first))


def _advice(reading: _Reading, errors: list[Error]) -> list[Advice]:
    # What follows a sticky error only repeats it.
    names: list[str] = []
    for error in reading.cuda.values():
        if reading.trapped and error.line > reading.trapped:
            break
        names += cuda.advice_for(error)
        if error.sticky:
            break
    signals = {error.text for error in errors if error.kind == "crash"}
    signs = {
        "nonfinite": reading.first_nonfinite and reading.first_nonfinite.line != reading.numpy_line,
        "numpy": reading.numpy_line,
        "nan": reading.shows_nan and not reading.checks_nan,
        "cudnn": any(re.search(r"(?i)cudnn[ _](?:error|status)", error.text) for error in errors),
        "nccl": any(re.search(r"(?i)nccl ?\w*error", error.text) for error in errors),
        "crash": signals - {"Killed"} and not any(error.kind == "fatal" for error in errors),
        "killed": "Killed" in signals,
    }
    names += [name for name, seen in signs.items() if seen]
    table = shipped_data("digest_advice")
    replaced = {other for name in names for other in table[name].get("replaces", [])}
    entries = (table[name] for name in dict.fromkeys(names) if name not in replaced)
    chosen = (entry.get("paddle", entry) if reading.of_paddle else entry for entry in entries)
    return [Advice(text := translated(entry["do"]), said(text, "zh"), entry.get("switches", [])) for entry in chosen]
