"""Judges the logs of one run under msSanitizer, AddressSanitizer or valgrind's memcheck."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from passgate._util.colours import uncoloured
from passgate.analysis.prefixes import Prefixes
from passgate.analysis.sanitizer._asan import AddressSanitizer
from passgate.analysis.sanitizer._evidence import MSSANITIZER, Evidence, Reader, wording
from passgate.analysis.sanitizer._invocation import inspect, words_of
from passgate.analysis.sanitizer._mssanitizer import MsSanitizer
from passgate.analysis.sanitizer._program import identify
from passgate.analysis.sanitizer._valgrind import Valgrind
from passgate.analysis.sanitizer.judge import judge
from passgate.analysis.sanitizer.model import Sanitized
from passgate.errors import InputError, near_miss
from passgate.language import listed, sentences, t

_READERS = (MsSanitizer, Valgrind, AddressSanitizer)
_LONGEST_LINE = 1 << 14
# Every line that a reader needs holds one of these, so the program's own output costs little.
_MARKS = ("==", "0x", "sanitizer", r"leak of", "here:", "mindstudio", "valgrind", r"runtime error")


def check_acceptable(names: Collection[str]) -> None:
    """Refuses a name that is not of a gap which a user may choose to go on with."""
    known = [name for name, gap in wording()["gaps"].items() if gap.get("acceptable")]
    for name in names:
        if name not in known:
            why = t("'{}' cannot be accepted.", name) + near_miss(name, known)
            raise InputError(sentences([why, t("These can: {}.", listed(known))]))


def read_sanitizer(
    paths: Sequence[Path],
    kernel: str | None = None,
    command: Sequence[str] | str | None = None,
    env: Mapping[str, str] | None = None,
    exit_code: int | None = None,
    accept: Collection[str] = (),
    model: Sequence[str] | str | None = None,
) -> Sanitized:
    """`command`, `env` and `exit_code` are the checked run's. A gap named in `accept` only warns.

    With `model`, a command, what was checked must be its program. If it is empty, any but the system's own will do.
    """
    check_acceptable(accept)
    words = words_of(command or [])
    evidence = Evidence(kernel or None)
    for index, path in enumerate(_files(paths)):
        streams: dict[str, list[Reader]] = {}
        for number, stream, text in _lines(path):
            if stream not in streams:
                streams[stream] = [tool(evidence, str(path), index) for tool in _READERS]
            any(reader.feed(text, number) for reader in streams[stream])
        for reader in chain.from_iterable(streams.values()):
            reader.close()
    inspect(words, env, evidence)
    if model is not None and evidence.tools:
        identify(words, env or {}, model, evidence)
    _record_exit(evidence, exit_code, words)
    return judge(evidence, accept)


def _record_exit(evidence: Evidence, code: int | None, words: list[str]) -> None:
    if code is None:
        if evidence.tools - {MSSANITIZER} and not evidence.program_failure:
            evidence.doubts["exit-code"] = ""
        return
    reported = evidence.reports or evidence.elsewhere
    the_tools_own = evidence.asan_errors or (reported and f"--error-exitcode={code}" in words)
    if code and not the_tools_own and not evidence.program_failure:
        # Python gives a signal as its negative, a shell as 128 more.
        evidence.fail(t("exit code {}", code), killed=code < 0 or 128 < code <= 128 + 64)


def _files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the files in it, as a tool writes one per process."""
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _lines(path: Path) -> Iterator[tuple[int, str, str]]:
    """The number, stream and text of each line that a reader may need."""
    number, split = 1, Prefixes().split
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as log:
            while piece := log.readline(_LONGEST_LINE):
                line = uncoloured(piece)
                if any(map(" ".join(line.lower().split()).__contains__, _MARKS)):
                    stream, text = split(line)
                    yield number, stream, " ".join(text.split())
                number += piece.endswith("\n")
    except OSError as error:
        raise InputError(t("{} cannot be read: {}. Give the checker's log.", path, error.strerror)) from None
