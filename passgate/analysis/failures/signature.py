"""What makes two failures the same one."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from signal import Signals
from typing import Literal

from passgate.analysis.failures.lines import lines
from passgate.analysis.failures.noise import Scrubber
from passgate.analysis.failures.scan import Found, Scanner, shown
from passgate.errors import InputError
from passgate.language import joined, t

_TESTS_KEPT = 5000
_LINES_SHOWN = 20
_LINE_CHARS = 400
_CHAIN = 5
# These say only that a child failed. Why it did stands before them.
_RELAYS = ("subprocess.CalledProcessError", "torch.distributed.elastic.multiprocessing.errors.ChildFailedError")


@dataclass(frozen=True)
class Failure:
    """Equal values are the same failure. `Failure(**asdict(failure))` survives JSON."""

    kind: Literal["exit", "signal", "hang", "pattern"]
    detail: str
    """The exit code, the signal's name or the pattern; empty for a hang."""
    text: str
    """The lines that tell it from others, less times, addresses and the like. It is the same in every language."""

    @property
    def id(self) -> str:
        return _hash(f"{self.kind}\0{self.detail}\0{self.text}")

    @property
    def cannot_start(self) -> bool:
        """A shell's codes for a program that is missing, or not executable."""
        return self.kind == "exit" and self.detail in ("126", "127")

    def describe(self) -> str:
        hows = {"exit": t("exit code {}", self.detail), "hang": t("a hang"), "pattern": t("the pattern")}
        how = hows.get(self.kind, self.detail)
        return joined([how, shown(self.text.splitlines()[0])], ": ", "：") if self.text else how


def compile_pattern(text: str) -> re.Pattern[str] | None:
    """The user's pattern for a line that shows the bug; None if they gave none."""
    if not text:
        return None
    try:
        pattern = re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        way_on = t("Put a backslash before each of ( ) [ ] * + ? that stands for itself.")
        raise InputError(t("The pattern '{}' is not a regular expression: {}. {}", text, error, way_on)) from error
    if pattern.search("") and pattern.search("\0"):
        raise InputError(t("The pattern '{}' matches every line. Give text that only a failing run prints.", text))
    return pattern


def failure_of(
    log: Path,
    *,
    exit_code: int | None,
    signal: str | None,
    timed_out: bool,
    pattern: str = "",
    roots: Iterable[Path] = (),
) -> Failure | None:
    """How one run failed; None if it passed. `roots` are folders whose place must not matter.

    A pattern names the bug: a run that prints it has that failure however it ends, and a run that fails without
    printing it has another.
    """
    scrub = Scrubber(roots)
    if wanted := compile_pattern(pattern):
        for _, line in lines(log):
            if match := wanted.search(line):
                # Not the whole line, since a probe may print the pattern too.
                return Failure("pattern", pattern, scrub.message(match[0][: 5 * _LINE_CHARS])[:_LINE_CHARS])
    if timed_out:
        return Failure("hang", "", "")  # where the output stops is chance
    if signal := signal or _signal_of(exit_code or 0):
        fatal = next((found for found in _errors(log) if found.kind == "fatal"), None)
        return Failure("signal", signal, identity(fatal, scrub) if fatal else "")
    return Failure("exit", str(exit_code), _strongest(_errors(log), scrub)) if exit_code else None


def identity(found: Found, scrub: Scrubber) -> str:
    """One error as a line that is the same each time it happens."""
    text = found.text
    if found.kind == "failed" and text.endswith("..."):
        text = ""  # cut to the terminal's width
    elif found.test and found.site and "..." in text:
        text = text.partition(" ")[0]  # the runner cut the values, at a place that depends on their length
    text = scrub.name(text) if text.startswith("Assertion ") else scrub.message(text)  # C's assert quotes its source
    site = scrub.name(found.site)
    line = ": ".join(filter(None, [scrub.name(found.test), text[:_LINE_CHARS]]))
    return f"{line} [{site}]" if site and site != text else line


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _signal_of(code: int) -> str:
    """Python gives a signal as its negative, a shell as 128 more."""
    number = -code if code < 0 else code - 128
    return Signals(number).name if 0 < number < 32 else ""


def _errors(log: Path) -> Iterator[Found]:
    scanner = Scanner()
    for number, line in lines(log):
        yield from scanner.feed(number, line)
    yield from scanner.close()


def _strongest(errors: Iterable[Found], scrub: Scrubber) -> str:
    """The strongest kind of evidence alone, since weaker kinds come and go with logging and probes."""
    tests: dict[str, set[str]] = {"test": set(), "fatal": set(), "failed": set()}
    first: dict[str, Found] = {}
    chain: list[Found] = []
    chains: dict[str, list[Found]] = {}  # the latest of each stream
    message: list[Found] = []
    for found in errors:
        first.setdefault(found.kind, found)
        if found.kind == "failed" and "test" in first:
            found = replace(found, text="")  # the report said it in full
        if found.kind in tests and len(tests[found.kind]) < _TESTS_KEPT:
            tests[found.kind].add(identity(found, scrub))
        elif found.kind == "exception":
            if not found.text.startswith(_RELAYS):
                chain = chains.get(found.stream, chain) if found.caused else []
            chain = chains[found.stream] = [found, *chain[: _CHAIN - 1]]
        elif found.kind == "message":
            message = [found]
    if tests["test"] or tests["failed"]:
        # Sorted, since tests may run in any order.
        told = [line for kind in tests.values() for line in sorted(kind)]
        if rest := told[_LINES_SHOWN:]:
            told[_LINES_SHOWN:] = [f"and {len(rest)} more ({_hash(str(rest))})"]  # not a message
        return "\n".join(told)
    # An exception may have been caught and logged, so the last counts. Of the others, the first brings on the rest.
    fatal, compiler, nonfinite = ([first[kind]] if kind in first else [] for kind in ("fatal", "compiler", "nonfinite"))
    if chain and chain[-1].text.startswith(_RELAYS):
        chain += compiler or message
    return "\n".join(identity(found, scrub) for found in fatal or chain or compiler or nonfinite or message)
