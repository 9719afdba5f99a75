"""Frames of folded stacks that say where they are: `function (file:line)`, as py-spy, rbspy and others write them."""

from __future__ import annotations

import ast
import functools
import re
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from passgate.analysis.profile.model import Line, Profile, Stack, Trail
from passgate.analysis.profile.origin import INSTALLED, STANDARD, is_foreign_file
from passgate.analysis.profile.sources import Snapshot, Sources

_PLACED = re.compile(r"(.+?) \(((?:[^()]|\([^()]*\))+?)(?::(-?\d{1,9})(?::\d{1,9})?|(?<=\.py)|(?<=\w>))\)")
_PROCESS = re.compile(r'process \d+:"')
_THREAD = re.compile(r"^thread \([^;]*?(?:;|(?= \d+$))")
_PACKAGE = re.compile(r".*/(?:site|dist)-packages/(.+)")
_STANDARD = re.compile(r".*/lib(?:64)?/python\d[.\dt]*/(.+)")


def without_processes(lines: Iterable[str]) -> Iterator[str]:
    """py-spy may start each stack with its processes' commands, which can hold `;` and line ends, and its thread."""
    lines = iter(lines)
    first = next(lines, "\n")
    if not _PROCESS.match(first):
        both = chain([first], lines)
        yield from (_THREAD.sub("", line) for line in both) if first.startswith("thread (") else both
        return
    record = first
    for line in chain(lines, ['process 0:"']):
        if _PROCESS.match(line):
            frames = record.rpartition('";')[2] if record.rstrip().rpartition(" ")[0][-1:] != '"' else ""
            yield _THREAD.sub("", frames) or " " + record.split()[-1]
            record = ""
        record += line


def _module(path: str, sources: Sources) -> str:
    """A name for a file that is the same for every build, and tells whether it is the project's."""
    name = sources.name(path)
    if name and sources.has(name):
        return name
    if found := _PACKAGE.fullmatch(path):
        return INSTALLED + found[1]
    if found := _STANDARD.fullmatch(path):
        return STANDARD + found[1]
    # Without --full-filenames, py-spy gives a path from the package on.
    if path.endswith(".py") and path.partition("/")[0].removesuffix(".py") in sys.stdlib_module_names:
        return STANDARD + path
    return name or path


def _methods(source: bytes) -> list[tuple[int, int, str, str]]:
    """The first and last line, the class and the name of each method."""
    try:
        with warnings.catch_warnings(action="ignore"):
            classes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ClassDef)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return [
        (min(part.lineno for part in (node, *node.decorator_list)), node.end_lineno or 0, scope.name, node.name)
        for scope in classes
        for node in scope.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]


def _add_classes(places: dict[str, Line], read: Callable[[str], bytes]) -> None:
    """Before Python 3.11, a method's name does not hold its class."""
    methods = functools.cache(lambda file: _methods(read(file)))
    for frame, place in places.items():
        if place.file.endswith(".py") and place.function.isidentifier():
            for first, last, scope, name in methods(place.file):
                if name == place.function and first <= place.line <= last:
                    places[frame] = place._replace(function=f"{scope}.{name}")


def with_lines(profile: Profile, sources: Sources | None) -> Profile:
    """The profile with each such frame as its function, whose module is its file. The lines go into the trails."""
    frames = set().union(*profile.stacks)
    placed = (_PLACED.fullmatch(frame) for frame in frames if frame.endswith(")") and len(frame) < 2000)
    places = {found[0]: Line(found[1], found[2], int(found[3] or 0)) for found in placed if found}
    if not any(place.line or place.file.endswith(".py") for place in places.values()):
        return profile
    known = sources or Sources(Path.cwd(), float("inf"))
    modules = {file: _module(file, known) for file in {place.file for place in places.values()}}
    if not any("." in place.function for place in places.values()):
        _add_classes(places, lambda file: known.read(modules[file] if known.has(modules[file]) else file))

    files_of: defaultdict[str, set[str]] = defaultdict(set)
    for place in places.values():
        files_of[place.function].add(modules[place.file])
    for frame, place in places.items():
        # Functions of one name stay apart. The runs of a flow are compared, so there the name is always the same.
        own = {module for module in files_of[place.function] if not is_foreign_file(module)} or files_of[place.function]
        if own != {modules[place.file]} or isinstance(known, Snapshot):
            places[frame] = place._replace(function=sys.intern(f"{place.function} ({modules[place.file]})"))

    stacks: Counter[Stack] = Counter()
    weights: defaultdict[Stack, float] = defaultdict(float)
    trails: defaultdict[tuple[Stack, Trail], float] = defaultdict(float)
    for stack, worth in profile.worth.items():
        named = tuple(places[frame].function if frame in places else frame for frame in stack)
        stacks[named] += profile.stacks[stack]
        weights[named] += worth
        trails[named, tuple(places[frame] for frame in reversed(stack) if frame in places)] += worth
    return replace(
        profile,
        stacks=stacks,
        weights=dict(weights) if profile.weights else {},
        trails=dict(trails),
        modules={place.function: modules[place.file] for place in places.values()},
    )
