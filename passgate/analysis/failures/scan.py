"""Finds the errors in a log, in the forms that languages, test runners and frameworks give them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from passgate.analysis.prefixes import Prefixes
from passgate.language import phrase, t

Kind = Literal["test", "failed", "fatal", "exception", "compiler", "nonfinite", "message", "crash", "ending", "warning"]
"""`test` is why a test failed, and `failed` its name in a runner's list. `fatal` ends a native program. `message` only
calls itself an error. `crash` is a shell's word on a signal. `ending` is a runner's or a build's word that something
before it failed. `warning` is numpy's, of an Inf or a NaN: only a digest has it, since it ends no run."""

_LONGEST = 2000
_PATIENCE = 200
"""For how many lines of its own stream an error waits for the rest of itself."""
LONGEST_WAIT = 4000
"""Within how many lines of all streams an error is given."""

# Most lines hold none of these, and cost no regular expression.
_MARKS = (  # not a message
    *("error", "fail", "fatal", "exception", "assert", "traceback", "panic", "sanitizer", "terminat", "mismatch"),
    *("fault", "abort", "killed", "illegal", "free", "corrupt", "smashing", "undefined ref", "not found", "___"),
    *("critical", "cuda", "invalid", "aligned", "captur", "***", "denied", "symbol"),
)
_STARTS = ("[ RUN", "==", "E")
_GLOG = re.compile(r"\b([IWEF])\d{4,8} [\d:.]+ +\w+ [\w.+-]+:\d+\] (.*)")
_TRACEBACK = re.compile(r"( *\+ Exception Group |)(?<!C\+\+ )Traceback \(most recent call last\):$")
_FRAME = re.compile(r'\s*File "(.*)", line \d+(?:,? in (.*))?')
_CHAIN = ("During handling of the above exception", "The above exception was the direct cause")  # not a message
_CUT_SHORT = phrase("a Python traceback that is cut short")
_RAISED = re.compile(r"[A-Za-z_][\w.<>]*(?::|$)")
_EXCEPTION = re.compile(
    r'(?:Exception in thread ".*" |Uncaught )?((?:[\w$]+\.)*(?:[A-Z]\w*Error|(?:[A-Z]\w*)?Exception): .*)'
)
_ASSERTS = re.compile(r"\bassert")
_PYTEST_SECTION = re.compile(r"_+ (?!_ )(\S.*?) _+$")
_PYTEST_PART = re.compile(r"=+ (FAILURES|ERRORS) =+$")
_UNITTEST_SECTION = re.compile(r"(?:FAIL|ERROR): (\S+ \([\w.]+\).*)")
_GTEST_FAILURE = re.compile(r"(?:\S+:\d+|unknown file): Failure$")
_FAILED = re.compile(
    r"(?:\[gw\d+\] \[.*?\] )?(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - (.*))?$"
    r"|(\S+\.py::\S+) (?:FAILED|ERROR)\b|(\w+ \([\w.]+\)) \.\.\. (?:FAIL|ERROR)$"
    r"|\[  FAILED  \] ([\w/]+\.[\w/]+)|\s*--- FAIL: (\S+)|test (\S+) \.\.\. FAILED$"
    r"|\s*\d+ - (\S+ \((?:Failed|SEGFAULT|Timeout|Subprocess aborted)\))"
)
_ENDING = re.compile(
    r"FAILED \(\w+=\d|\[  FAILED  \] \d+ test| *\d+ FAILED TESTS?$|\d+% tests passed, [1-9]\d* tests failed"
    r"|(?:=+ )?(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)(?:, \d+ \w+)* in [\d.]+s"
    r"|g?make(?:\[\d+\])?: \*\*\* |ninja: build stopped"
)
_NONE_FAILED = re.compile(
    r"ERROR SUMMARY: 0 errors|\b(?:ERROR|FAIL(?:ED|URE)?): +0(?= *(?:[,;|]|[A-Z]+:))|(?:^|[,;|] *)0 FAILED\b"
)
_SANITIZER = re.compile(
    r"(?:ERROR|WARNING): (\w+Sanitizer: .+?)(?: on (?:unknown )?(?:address|0x).*| \(pid=.*|:? \(?0x.*|: .*)?$"
)
_NATIVE_FRAME = re.compile(r"\s*#\d+ (?:0x\w+ in )?(?!0x)(\S[^(]*?)(?:\(.*| \S+(?: \(.*)?)?$")
_RUNTIME_FRAME = re.compile(r"__|operator |(?:malloc|calloc|realloc|free|mem(?:cpy|set|move))$")
_RUST_PANIC = re.compile(r"thread '.*?'(?: \(\d+\))? panicked at (?:'(.*)', \S+|\S+)$")
_PATTERNS: list[tuple[Kind, str]] = [
    ("nonfinite", r"(\[PRECISION\] \[ERROR\].*)"),
    ("fatal", r"Assertion `[^`]*` failed\. (.*(?:find nan or inf|There are NAN or INF).*)"),  # on a GPU
    ("fatal", r"(Assertion [`'].*' failed|Assertion failed: .*|Assertion `.*` failed)"),
    ("fatal", r"^((?:panic|fatal error|LLVM ERROR|FatalError): .*|terminate called .*)"),
    ("fatal", r"(terminating (?:with|due to) uncaught exception.*|\*\*\* \w[\w ]+ detected \*\*\*)"),
    ("fatal", r"^((?:free|malloc|realloc|munmap_chunk)\(\): .*|double free or .*|corrupted (?:size|dou).*)"),
    ("compiler", r"^(\S+:\d+(?::\d+)?: (?:fatal )?error: .*|error\[E\d+\]: .*)|(undefined reference to .*)"),
    (
        "crash",
        r"(?:^|: (?:line \d+: )? *\d+ )(Segmentation fault|Aborted|Bus error|Illegal instruction|Killed"
        r"|Floating point exception)(?:$| +\(core dumped\)|  )",
    ),
    ("message", r"(\b(?:CUDA|CUDNN|CUBLAS|NCCL) (?:error|failure)(?:\((?!0\))|: (?!no error|0\b)).*)"),
    ("message", r"(\b(?:cudaError[A-Z]|CUDA_ERROR_[A-Z]).*|runtime error: .*|(?<!\S)\S+: (?:command )?not found$)"),
    ("message", r"((?:error while loading shared libraries|symbol lookup error): .*|^CMake Error\b.*)"),
    ("message", r"^((?:\S*/)?(?:ba|da|z)?sh: .*: Permission denied$|E[A-Z\d]\d{4}: .*)|(\[error\] .*)"),
    # In capitals it is a log's level; otherwise it needs its colon, and more than a measured error after that.
    ("message", r"(?<![\w/.=-])(?<!\w\[)((?:ERROR|FATAL|CRITICAL|FAIL(?:ED|URE)?)\b(?![=/_.]|:? +[-+\d.e]+$).*)"),
    (
        "message",
        r"(?i)(?:^|[:\]] )((?:error|fatal|fail(?:ed|ure)?|mismatch): "
        r"(?:[1-9]\d* [a-z]+\b(?![:=])|(?![-+]?\.?\d|none$|-$)\S).*)",
    ),
]
_FORMS = [(kind, re.compile(pattern)) for kind, pattern in _PATTERNS]


@dataclass(frozen=True)
class Found:
    kind: Kind
    line: int
    text: str
    test: str = ""
    site: str = ""
    """The assertion's source, or the function, where the text alone would not tell two faults apart."""
    caused: bool = False
    """Whether the exception before this one led to it."""
    stream: str = ""


def shown(text: str) -> str:
    """An error's text for a person. The scanner's own stand-in is kept in English, since signatures hold it."""
    return t(_CUT_SHORT) if text == _CUT_SHORT else text


class Scanner:
    """Takes a log line by line. An error that spans lines is given when it is whole."""

    def __init__(self) -> None:
        self.unclaimed = ""
        """The last line's own text, if it has a word that errors have and is no part of one."""
        self._split = Prefixes().split
        self._streams = {"": _Stream()}
        self._next_sweep = 0
        self._opened = ""
        """The stream in which the latest prefixed line began an error. A logger prefixes only a record's first line."""

    def feed(self, number: int, line: str) -> list[Found]:
        name, text = self._split(line)
        if len(self._streams) > 1 or name:
            return self._feed_mixed(number, name, text)
        stream = self._streams[""]
        found = stream.feed(number, text)
        self.unclaimed = text if stream.marked and not (found or stream.busy) else ""
        return found

    def _feed_mixed(self, number: int, own: str, text: str) -> list[Found]:
        name = own or self._opened
        stream = self._streams.get(name) or self._streams.setdefault(name, _Stream())
        waited = stream.reader
        found = [replace(each, stream=name) for each in stream.feed(number, text)]
        self._opened = name if stream.reader and (not own or stream.reader is not waited) else ""
        self.unclaimed = text if stream.marked and not (found or stream.busy) else ""
        if number > self._next_sweep:  # a rank may fall silent in the middle of an error, while others go on
            self._next_sweep = number + LONGEST_WAIT // 4
            found = self.close(before=number - LONGEST_WAIT // 2) + found
        return found

    def close(self, before: float = math.inf) -> list[Found]:
        """The errors that still wait for more lines."""
        late = [
            replace(found, stream=name)
            for name, stream in self._streams.items()
            if stream.reader and stream.reader.found.line < before
            for found in stream.close()
        ]
        return sorted(late, key=lambda found: found.line)


class _Stream:
    """The lines of one rank, test or container."""

    def __init__(self) -> None:
        self.reader: _Reader | None = None
        self.marked = False
        """Whether the last line has a word that errors have."""
        self._waited = 0
        self._test = ""
        self._gtest = ""
        self._in_pytest = False
        self._caused = False
        self._ignored = False
        self._previous = ""
        self._source = ""

    @property
    def busy(self) -> bool:
        """Whether the last line was part of an error that is not yet whole, or of a test's report."""
        return bool(self.reader or self._test)

    def feed(self, number: int, line: str) -> list[Found]:
        previous, self._previous = self._previous, line
        lower = line.lower()
        self.marked = _is_marked(lower)
        if not (self.marked or self.reader or self._test or self._in_pytest or line.startswith(_STARTS)):
            return []
        if len(line) > _LONGEST:
            start = min((at for mark in _MARKS if (at := lower.find(mark)) >= 0), default=0)
            line = line[start - 100 if start > _LONGEST // 2 else 0 :][:_LONGEST]
        line = line.rstrip()
        found = []
        if reader := self.reader:
            self._waited += bool(reader.found.text)
            taken = reader.take(number, line)
            if not taken or reader.done or self._waited > _PATIENCE:
                found = self.close()
            if taken:
                return found
        return found + list(self._start(number, line, previous))

    def close(self) -> list[Found]:
        reader, self.reader, self._waited = self.reader, None, 0
        if isinstance(reader, _Traceback) and not reader.found.text:
            return [replace(reader.found, kind="message", text=_CUT_SHORT)]
        return [reader.found] if reader else []

    def _start(self, number: int, line: str, previous: str) -> Iterator[Found]:
        if self._follow_tests(line, previous):
            return
        if line.startswith(_CHAIN):
            self._caused = True
        elif line.startswith("Exception ignored"):
            self._ignored = True
        elif _TRACEBACK.search(line):
            kind: Kind = "test" if self._test else "message" if self._ignored else "exception"
            self.reader = _Traceback(Found(kind, number, "", self._test, caused=self._caused))
            self._caused = self._ignored = False
        elif self._test and self._in_pytest:
            self._pytest_line(number, line, previous)
        elif _GTEST_FAILURE.match(line):
            self.reader = _Gtest(Found("test", number, "", self._gtest))
        elif match := _FAILED.match(line):
            name = next(group for group in match.groups() if group)
            yield Found("failed", number, match[2] or "", name)
        elif match := _SANITIZER.search(line):
            self.reader = _Sanitizer(Found("fatal", number, match[1]))
        elif match := _RUST_PANIC.search(line):
            if match[1]:
                yield Found("fatal", number, f"panic: {match[1]}")
            else:
                self.reader = _Next(Found("fatal", number, "panic"), r"(.+)")
        elif (at := line.find("terminate called after throwing")) >= 0:
            self.reader = _Next(Found("fatal", number, line[at:]), r"\s*what\(\):\s*(.*)")
        elif line.startswith("Fatal Python error: "):
            self.reader = _Faulthandler(Found("fatal", number, line))
        elif found := _single(number, line):
            yield found

    def _follow_tests(self, line: str, previous: str) -> bool:
        """Whether the line only says whose report begins or ends."""
        if line.startswith("[ RUN      ] "):
            self._gtest = line[13:]
        elif line.startswith("=") and line.endswith("=") and " " in line:
            self._in_pytest, self._test = bool(_PYTEST_PART.match(line)), ""
            return False  # a program's own banner may hold an error
        elif self._in_pytest and (match := _PYTEST_SECTION.match(line)):
            self._test, self._source = match[1], ""
        elif previous.rstrip().endswith("=====") and (match := _UNITTEST_SECTION.match(line)):
            self._test = match[1]
        elif self._test and re.match(r"-+ Captured |Ran \d+ tests? in ", line):
            self._test = ""
        else:
            return False
        return True

    def _pytest_line(self, number: int, line: str, previous: str) -> None:
        if line.startswith(">"):
            self._source = line[1:].strip()
        elif line.startswith("E  "):
            # The short style marks no line, and shows the source just above.
            source = self._source or previous.strip()
            site = source if _ASSERTS.search(source) else ""
            self.reader = _Pytest(Found("test", number, line[1:].strip(), self._test, site))
            self._source = ""


def _is_marked(lower: str) -> bool:
    for mark in _MARKS:  # noqa: SIM110 - any() takes twice as long, on every line of the log
        if mark in lower:
            return True
    return False


def _single(number: int, line: str) -> Found | None:
    if _ENDING.match(line):
        return Found("ending", number, line.strip("= "))
    if line.lstrip().startswith("[Hint: "):  # Paddle's gloss on the error above
        return None
    if glog := _GLOG.search(line):
        if glog[1] in "IW":
            return None
        return Found("fatal" if glog[1] == "F" else "message", number, glog[2])
    line = _NONE_FAILED.sub("", line)
    raised = _EXCEPTION.match(line)
    for kind, form in _FORMS:
        if raised and kind == "message":
            return Found("exception", number, raised[1])
        if match := form.search(line):
            return Found(kind, number, match[match.lastindex or 0])
    return None


class _Reader:
    """Reads the lines after an error's first. `take` says whether the line was one of them."""

    def __init__(self, found: Found) -> None:
        self.found = found
        self.done = False

    def take(self, number: int, line: str) -> bool:
        raise NotImplementedError

    def _add(self, text: str) -> None:
        joined = f"{self.found.text.rstrip(':')}: {text}" if self.found.text else text
        self.found = replace(self.found, text=joined[:_LONGEST])


class _Next(_Reader):
    def __init__(self, found: Found, form: str) -> None:
        super().__init__(found)
        self._form = form

    def take(self, number: int, line: str) -> bool:
        if match := re.match(self._form, line):
            self._add(match[1])
        self.done = True
        return bool(match)


class _Traceback(_Reader):
    _function = ""
    _in_library = False
    _strays = 0

    def take(self, number: int, line: str) -> bool:
        if self.found.text:
            return self._message(line)
        self.found = replace(self.found, line=number)
        line = re.sub(r"^ *\| ", "", line)  # an exception group's margin
        if frame := _FRAME.match(line):
            self._function, self._in_library = frame[2] or "", "-packages/" in frame[1]
        elif line.startswith(" "):
            if _ASSERTS.search(line) and not self._in_library:
                self.found = replace(self.found, site=line.strip())
        elif _RAISED.match(line):
            name, _, message = line.partition(":")
            site = self.found.site if name == "AssertionError" else ""
            site = site or ("" if message else self._function)
            self.found = replace(self.found, text=line, site=site)
            self.done = bool(message) or not line.endswith(":")
        else:  # another thread's or stream's output, or the traceback was cut
            self._strays += 1
            return self._strays < 5 and not _is_marked(line.lower())
        return True

    def _message(self, line: str) -> bool:
        """numpy and Paddle begin their messages with a new line."""
        self.done = bool(line)
        if line.strip("-"):
            self._add(line.strip())
        return True


class _Pytest(_Reader):
    def take(self, number: int, line: str) -> bool:
        if line != "E" and not line.startswith("E  "):
            return False
        text = line[1:].strip()
        if _FRAME.match(self.found.text) and _EXCEPTION.match(text):  # a syntax error's place comes first
            self.found = replace(self.found, text=text)
        elif text and self.found.text.endswith(":"):
            self._add(text)
        return True


class _Gtest(_Reader):
    def take(self, number: int, line: str) -> bool:
        if not line or line.startswith("[") or _GTEST_FAILURE.match(line):
            return False
        # What follows the expressions is their values, and then the test's own output.
        if self.found.text.startswith("Expected equality") and line.startswith("  "):
            if not line.startswith("    "):
                self.found = replace(self.found, site=f"{self.found.site} == {line.strip()}".removeprefix(" == "))
            return True
        if self.found.text:
            return False
        self._add(line)
        return True


class _Sanitizer(_Reader):
    _in_stack = False

    def take(self, number: int, line: str) -> bool:
        if (frame := _NATIVE_FRAME.match(line)) and not _RUNTIME_FRAME.match(frame[1]):
            self.found, self.done = replace(self.found, site=frame[1]), True
        self.done |= line.startswith("SUMMARY: ") or (not line and self._in_stack)
        self._in_stack |= line.lstrip().startswith("#")
        return True


class _Faulthandler(_Reader):
    _current = False

    def take(self, number: int, line: str) -> bool:
        if self._current and (frame := _FRAME.match(line)):
            self.found, self.done = replace(self.found, site=frame[2] or ""), True
        self._current |= line.startswith(("Current thread", "Stack ("))
        return not line or line.startswith((" ", "Current thread", "Thread ", "Stack (", "Python runtime"))
