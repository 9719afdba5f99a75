"""Reads a profile in whichever form it comes: perf.data, `perf script` text, gperftools' or folded stacks."""

from __future__ import annotations

import io
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from passgate.analysis.profile import cpuprofile
from passgate.analysis.profile.folded import is_folded_line, read_folded
from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.perf import script_lines
from passgate.analysis.profile.script import is_sample_header, read_script
from passgate.analysis.profile.sources import Sources
from passgate.errors import InputError
from passgate.language import phrase, t

_PERF_MAGIC = (b"PERFILE2", b"2ELIFREP")
_LINES_TO_TELL = 2000  # perf's own comments take a few lines for each CPU
_NO_EVENTS = phrase("{} has no events to choose from. Leave out --event.")


def read_profile(path: Path, event: str | None = None, sources: Sources | None = None) -> Profile:
    """Samples of one event: `event`, or else a clock, cycles, or the most sampled. Events are never added together.

    With `sources`, it keeps what hot lines need.
    """
    with Path(path).open("rb") as file:
        if file.peek(len(cpuprofile.MAGIC)).startswith(cpuprofile.MAGIC):
            if event not in (None, cpuprofile.EVENT):
                raise InputError(t(_NO_EVENTS, path))
            return cpuprofile.read_cpuprofile(file.read(), Path(path))
        if not file.peek(8).startswith(_PERF_MAGIC):
            text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
            return _read_text(text, Path(path), event, sources)
    with script_lines(Path(path)) as lines:
        return read_script(lines, Path(path), event, trails=bool(sources))


def _read_text(lines: Iterator[str], path: Path, event: str | None, sources: Sources | None) -> Profile:
    head = list(islice(lines, _LINES_TO_TELL))
    content = [line for line in head if not line.isspace() and not line.startswith("#")][:20]
    folded = sum(map(is_folded_line, content))
    if not content or any(is_sample_header(line) and not is_folded_line(line) for line in content):
        return read_script(chain(head, lines), path, event, trails=bool(sources))
    if 2 * folded < len(content):
        forms = t("perf.data, `perf script` text, gperftools' file or folded stacks")
        raise InputError(t("{} is not a profile. Give {}, uncompressed and in UTF-8.", path, forms))
    profile = read_folded(chain(head, lines), path, sources)
    if event not in (None, profile.event):
        raise InputError(t(_NO_EVENTS, path))
    return profile
