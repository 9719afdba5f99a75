"""The executable lines that an edit has changed, and a watch on which of them a command reaches on the Debug build."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path

from passgate.analysis import python_lines
from passgate.analysis.binaries import tracer
from passgate.analysis.binaries.elf import is_loadable
from passgate.analysis.binaries.line_tables import Found, find_lines
from passgate.analysis.binaries.recorded_paths import RecordedPaths
from passgate.analysis.edited_lines import CODE, HEADERS, Edited, edited_lines
from passgate.errors import InputError, ToolError
from passgate.language import t
from passgate.task import Context, StepRun, digest_of, load_cache, matcher, save_cache, some, walk

from .building import INSTALL

_Lines = Mapping[str, set[int]]
_FUNCTION_BODY = re.compile(rb"\)[\w\s]*\{")


@dataclass(frozen=True)
class Reach:
    lines: frozenset[str] = frozenset()
    """The changed lines that have code in the Debug build, as `file:line`."""
    unchecked: list[str] = field(default_factory=list)
    """What of the edit cannot be watched, and why. Each is a sentence or two."""
    sites: tracer.Sites = field(default_factory=dict)
    _tracer: Path | None = None
    scripts: tuple[python_lines.Script, ...] = ()

    @classmethod
    def of(cls, context: Context, debug_build: StepRun, base_tree: str) -> Reach:
        """The edit is what lies between that snapshot and the step's source."""
        assert debug_build.dir
        edits = _edits(context, base_tree)
        scripts = tuple(_take_scripts(context, edits, debug_build.dir / INSTALL))
        native = cls._of_native_code(context, debug_build.dir, edits) if edits else cls()
        in_scripts = {line for script in scripts for line in script.statements}
        return replace(native, lines=native.lines | in_scripts, scripts=scripts)

    @classmethod
    def _of_native_code(cls, context: Context, debug_build: Path, edits: Mapping[str, Edited]) -> Reach:
        wanted = {name: edit.all for name, edit in edits.items()}
        found, unreadable = _find(context, binaries_in(debug_build / INSTALL), wanted)
        with_code = {line for one in found.values() for lines in one.places.values() for line in lines}
        lines = frozenset(line for name, edit in edits.items() for line in _to_reach(name, edit, with_code))
        unchecked = _unchecked(context, edits, found.values(), unreadable)
        if not lines:
            return cls(unchecked=unchecked)
        try:
            return cls(lines, unchecked, _sites(found, lines), tracer.prepare(context.repository.cache / "lines"))
        except ToolError as error:
            return cls(unchecked=[*unchecked, str(error)])

    @contextmanager
    def watching(self, folder: Path) -> Iterator[tracer.Watch]:
        """Run `[*watch.under, *argv]` within this. `watch.hit` has the lines reached, during and after it."""
        with tracer.watching(self._tracer, self.sites, folder) as watch:
            python_lines.add_to(watch, self.scripts, self.lines)
            yield watch

    def only(self, lines: Collection[str]) -> Reach:
        """The same for fewer lines."""
        kept = self.lines.intersection(lines)
        sites = {
            path: {offset: names for offset, names in places.items() if not kept.isdisjoint(names)}
            for path, places in self.sites.items()
        }
        return replace(self, lines=kept, sites=sites)

    def within(self, context: Context, binaries: Iterable[Path]) -> Reach:
        """The same lines in other programs and libraries of the same source."""
        wanted: dict[str, set[int]] = {}
        for name, number in map(place_of, self.lines):
            wanted.setdefault(name, set()).add(number)
        return replace(self, sites=_sites(_find(context, binaries, wanted)[0], self.lines)) if self._tracer else self


def place_of(line: str) -> tuple[str, int]:
    name, _, number = line.rpartition(":")
    return name, int(number)


def binaries_in(folder: Path) -> list[Path]:
    paths = (Path(path) for _, path in walk(str(folder)))
    return sorted(path for path in paths if not path.is_symlink() and is_loadable(path))


def then_and_now(context: Context, base: str | None, name: str) -> tuple[str, str]:
    """A file's text on the base and in the step's source. It is empty where there is no such file."""
    old, path = context.repository.read(base, name) or b"", context.cwd / name
    return old.decode("utf-8-sig", "replace"), path.read_bytes().decode(
        "utf-8-sig", "replace"
    ) if path.is_file() else ""


def _edits(context: Context, base_tree: str) -> dict[str, Edited]:
    is_test = matcher(context.params["tests.files"]).search
    texts = {}
    for name in context.repository.changed(base_tree, context.step_run.source):
        path = context.cwd / name
        if is_test(name) or path.is_symlink() or path.is_dir():
            continue
        if path.suffix.lower() in CODE or (not path.suffix and os.access(path, os.X_OK)):
            texts[name] = then_and_now(context, base_tree, name)
    return edited_lines(texts)


def _take_scripts(context: Context, edits: dict[str, Edited], install: Path) -> Iterator[python_lines.Script]:
    """Take the Python files that the build has installed as they are out of `edits`. They need no line table."""
    digest = context.repository.digests.file
    names = {Path(name).name for name in edits if name.endswith(".py")}
    installed = {digest(Path(path)) for _, path in walk(str(install)) if Path(path).name in names} if names else set()
    for name in [name for name in edits if name.endswith(".py") and digest(context.cwd / name) in installed]:
        with suppress(SyntaxError, ValueError):  # it is for a later Python than this one
            script = python_lines.read_script(context.cwd / name, name, edits[name])
            del edits[name]
            yield script


def _find(context: Context, binaries: Iterable[Path], wanted: _Lines) -> tuple[dict[Path, Found], list[str]]:
    """What each file's line tables say, and why some cannot be read."""
    paths = RecordedPaths(context.cwd, context.repository.files(context.step_run.source), wanted)
    question = [context.step_run.source, {name: sorted(lines) for name, lines in wanted.items()}]
    record = context.repository.cache / "lines" / digest_of(question)[-32:]
    record.parent.mkdir(parents=True, exist_ok=True)
    known = load_cache(record)
    found, unreadable = {}, []
    for path in binaries:
        key = str(context.repository.digests.file(path))
        try:
            if key not in known:
                one = find_lines(path, wanted, paths.source_of)
                known[key] = [one.has_tables, list(one.files), [[at, list(lines)] for at, lines in one.places.items()]]
        except InputError as error:
            unreadable.append(str(error))
        else:
            has_tables, files, places = known[key]
            found[path] = Found(has_tables, set(files), {at: set(lines) for at, lines in places})
    save_cache(record, known)
    return found, unreadable


def _to_reach(name: str, edit: Edited, with_code: set[str]) -> Iterable[str]:
    """Of a block that has moved, only the first line: that shows that its new place is reached."""
    yield from with_code.intersection(f"{name}:{number}" for number in edit.lines)
    for block in edit.moved:
        yield from [line for number in block if (line := f"{name}:{number}") in with_code][:1]


def _sites(found: Mapping[Path, Found], lines: frozenset[str]) -> tracer.Sites:
    sites = {
        path: {offset: names & lines for offset, names in one.places.items() if names & lines}
        for path, one in found.items()
    }
    return {path: places for path, places in sites.items() if places}


def _unchecked(
    context: Context, edits: Mapping[str, Edited], found: Collection[Found], unreadable: list[str]
) -> list[str]:
    has_tables = any(one.has_tables for one in found)

    def only_declares(name: str) -> bool:
        path = context.cwd / name
        return has_tables and path.suffix.lower() in HEADERS and not _FUNCTION_BODY.search(path.read_bytes())

    unknown = sorted(filterfalse(only_declares, set(edits).difference(*(one.files for one in found))))
    macros = [f"{name}:{edit.macros[0]}" for name, edit in sorted(edits.items()) if edit.macros]
    no_table = t(
        "The Debug build has no line table for {}. Only code that is compiled with -g, and installed without being "
        "stripped, can be watched.",
        some(unknown),
    )
    in_macros = [t("The lines of a macro cannot be watched: {}.", some(macros))] if macros else []
    return [no_table, *unreadable[:3], *in_macros] if unknown else in_macros
