"""Which places in built files a command reaches, by one-shot breakpoints. `_tracer.c` sets them."""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import struct
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten

from passgate.analysis.binaries.elf import build_id
from passgate.errors import ToolError
from passgate.language import t

Sites = Mapping[Path, Mapping[int, Collection[str]]]
"""For each program or library: offsets of instructions in the file, each with the names that it stands for."""

_TRAPS = {"x86_64": b"\xcc", "aarch64": b"\x00\x00\x20\xd4"}
_FILE, _SITE = struct.Struct("256s64s5Q"), struct.Struct("Q4sI")


class Watch:
    """Any number of commands may run under it, also at once. What they reach adds up."""

    def __init__(self, under: list[str], hits: Path, names: list[Collection[str]]) -> None:
        self.under = under
        """The words to put before a command."""
        self.hits, self.names, self._read = hits, names, 0
        """Each line of the file `hits` is the number of an item of `names`."""
        self._hit: set[str] = set()

    @property
    def hit(self) -> set[str]:
        """What has been reached so far."""
        if self.hits.exists():
            with self.hits.open("rb") as file:
                file.seek(self._read)
                text = file.read()
            text = text[: text.rfind(b"\n") + 1]
            self._read += len(text)
            self._hit.update(name for word in text.split() if word.isdigit() for name in self.names[int(word)])
        return set(self._hit)

    def has_hit(self, names: Collection[str]) -> bool:
        """Whether all of these have been reached. It may be asked while a command runs, to stop it early."""
        return self.hit.issuperset(names)


@contextmanager
def watching(tracer: Path | None, sites: Sites, folder: Path) -> Iterator[Watch]:
    """With nothing to watch, commands run as they are. Nothing is left in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.absolute()) as scratch:
        plan, hits = Path(scratch, "plan"), Path(scratch, "hits")
        names: list[Collection[str]] = []
        plan.write_bytes(b"".join(_entry(path, places, names) for path, places in sites.items() if tracer))
        hits.touch()
        watch = Watch([str(tracer), str(plan), str(hits)] if names else [], hits, names)
        try:
            yield watch
        finally:
            watch.has_hit(())  # read the rest before it is deleted


def _entry(path: Path, places: Mapping[int, Collection[str]], names: list[Collection[str]]) -> bytes:
    """One file's part of the plan. Its breakpoints are numbered by their place in `names`."""
    rows = []
    with path.open("rb") as file:
        link = build_id(path) or b""
        at = file.read(1 << 16).find(link)
        for offset in sorted(places):
            file.seek(offset)
            if not (original := file.read(4)).startswith(_TRAPS[platform.machine()]):
                rows.append(_SITE.pack(offset, original, len(names)))
                names.append(places[offset])
    status = path.stat()
    identity = (at, len(link)) if at > 0 else (0, 0)
    header = _FILE.pack(os.fsencode(path.resolve().name), link, *identity, status.st_ino, status.st_mtime_ns, len(rows))
    return header + b"".join(rows)


def prepare(cache: Path) -> Path:
    """The tracer, compiled into that folder once, and seen to work here. Otherwise a ToolError says why not."""
    if platform.machine() not in _TRAPS:
        raise ToolError(t("Lines can be watched on x86-64 and aarch64 only, not on {}.", platform.machine()))
    source = Path(__file__).with_name("_tracer.c")
    tracer = cache / f"tracer-{platform.machine()}-{hashlib.sha256(source.read_bytes()).hexdigest()[:16]}"
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache) as scratch:
        if not tracer.exists():
            compile_c(source, Path(scratch, "tracer"), "-O1").replace(tracer)
        empty = Path(scratch, "empty")
        empty.touch()
        try:
            done = subprocess.run([tracer, empty, empty, "true"], capture_output=True, errors="replace")
        except OSError as error:
            raise ToolError(t("{} cannot be run: {}. Allow programs there.", tracer, error.strerror)) from error
        if done.returncode or empty.stat().st_size:
            detail = done.stderr.strip() or t("no write access")
            way_on = t("Allow ptrace: in Docker with --cap-add=SYS_PTRACE, elsewhere with kernel.yama.ptrace_scope=1.")
            raise ToolError(t("This machine does not let one process watch another ({}). {}", detail, way_on))
    return tracer


def compile_c(source: Path, output: Path, *flags: str) -> Path:
    """Builds one of passgate's own C files."""
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if not compiler:
        raise ToolError(t("{} needs a C compiler. Install one: `apt-get install gcc`.", source.name))
    done = subprocess.run([compiler, source, "-o", output, *flags], capture_output=True, errors="replace")
    if done.returncode:
        raise ToolError(t("{} cannot compile {}: {} Install libc6-dev.", compiler, source, shorten(done.stderr, 300)))
    return output
