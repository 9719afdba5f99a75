"""Hot lines. A sample is charged to the innermost line of the project's that was running, inlined or not."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from passgate.analysis.binaries.elf import UnreadableElf, open_elf
from passgate.analysis.profile.model import Address, Line, Profile, Stack, Trail, percent
from passgate.analysis.profile.names import qualified_name, short_name
from passgate.analysis.profile.origin import project_functions, user_pattern
from passgate.analysis.profile.sources import Sources
from passgate.analysis.profile.symbols import address_at, debug_file, demangle
from passgate.errors import ToolError
from passgate.language import some, t

# LLVM's goes straight to the unit that holds an address. GNU's reads every unit before it.
_READERS = ("llvm-addr2line", "addr2line")
_TABLES = (".debug_line", ".zdebug_line", ".gnu_debuglink")
_PLACE = re.compile(r"(.*):(\d+|\?)(?: \(discriminator \d+\))?")
_LONGEST_SECONDS = 300
_MOST_PCT, _CALLS = 50, 3


@dataclass(frozen=True)
class HotLine:
    file: str
    line: int
    function: str
    """The short name of the function that it is written in."""
    samples: int
    share_pct: float
    source: str
    """Empty where the file is not at hand."""
    total_pct: float = 0
    """With the project's functions that it calls."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


def _inlined_calls(path: Path, offsets: Collection[int]) -> dict[int, list[Line]]:
    """For each offset, its line and then those of the calls that were inlined there. The names are mangled."""
    with open_elf(path) as elf, open_elf(tables := debug_file(path)) as described:
        if not any(map(described.get_section_by_name, _TABLES)):
            return {}
        addresses = address_at(elf, sorted(offsets))
    asked = "".join(f"{address:#x}\n" for address in addresses.values()).encode()
    for reader in filter(shutil.which, _READERS):
        command, env = [reader, "-afi", "-e", str(tables)], {**os.environ, "DEBUGINFOD_URLS": "", "LC_ALL": "C"}
        done = subprocess.run(command, input=asked, capture_output=True, env=env, timeout=_LONGEST_SECONDS)
        answers = [each.splitlines() for each in re.split(r"(?m)^0x[0-9a-f]+\n", os.fsdecode(done.stdout))[1:]]
        if len(answers) == len(addresses) and not done.returncode:
            return {offset: _calls(answer) for offset, answer in zip(addresses, answers, strict=True)}
    raise ToolError(t("addr2line is missing, or failed. Install it: `apt-get install binutils`"))


def _calls(answer: list[str]) -> list[Line]:
    pairs = ((name, _PLACE.fullmatch(place)) for name, place in zip(answer[::2], answer[1::2], strict=False))
    return [Line(name, at[1], int(at[2].replace("?", "0"))) for name, at in pairs if at and at[1] not in ("??", "")]


def _lines_at(addresses: Collection[Address], sources: Sources, notes: list[str]) -> dict[Address, list[Line]]:
    """The project's lines at each address, innermost first."""
    offsets = defaultdict(set)
    for address in addresses:
        offsets[address.file].add(address.offset)
    calls: dict[str, dict[int, list[Line]]] = {}
    for file in sorted(offsets):
        try:
            calls[file] = {} if sources.has_changed(Path(file)) else _inlined_calls(Path(file), offsets[file])
        except FileNotFoundError:
            continue
        except (OSError, UnreadableElf, ToolError, subprocess.TimeoutExpired) as error:
            notes.append(t("The line tables of {} cannot be read: {}.", Path(file).name, error))
    plain = demangle({line.function for found in calls.values() for lines in found.values() for line in lines[:-1]})
    own: dict[Address, list[Line]] = {}
    for address in addresses:
        lines = calls.get(address.file, {}).get(address.offset, [])
        functions = [*(plain[line.function] for line in lines[:-1]), address.function]
        named = ((function, sources.name(line.file), line) for function, line in zip(functions, lines, strict=False))
        own[address] = [Line(function, file, line.line) for function, file, line in named if file]
    return own


def located(profile: Profile, sources: Sources, library: Sequence[str] = ()) -> Profile:
    """The profile with each trail as the project's lines, with their source. A sample is charged to the first.

    `library` holds regular expressions for more functions or modules that are charged to their callers.
    """
    notes = list(profile.notes)
    places = {place for _, trail in profile.trails for place in trail}
    at_address = _lines_at([place for place in places if isinstance(place, Address)], sources, notes)
    project = project_functions(profile, library)
    patterns = [user_pattern(text, "library") for text in library]

    def lines_at(place: Address | Line) -> list[Line]:
        module = profile.module(place.function)
        if isinstance(place, Line):
            if place.source is not None or place.function not in project:
                return [place] * (place.source is not None)
            text = sources.text(module if sources.has(module) else place.file, place.line)
            return [Line(place.function, module, place.line, text)]
        own = [
            line._replace(source=sources.text(line.file, line.line))
            for line in at_address[place]
            if not any(each.search(qualified_name(line.function)) or each.search(module) for each in patterns)
        ]
        # Line 0 is code that the compiler has made from several lines. The call that was inlined is then the best.
        return [line for line in own if line.line] or own

    known = {place: lines_at(place) for place in places}
    trails: defaultdict[tuple[Stack, Trail], float] = defaultdict(float)
    for (stack, trail), worth in profile.trails.items():
        if (found := [line for place in trail for line in known[place]]) and found[0].line > 0:
            trails[stack, tuple(dict.fromkeys(line for line in found if line.line > 0))] += worth
    if changed := sorted(sources.changed):
        notes.append(t("Lines or their source are left out for what changed after the profile: {}.", some(changed)))
    return replace(profile, trails=dict(trails), notes=tuple(notes))


def _every_line(profile: Profile) -> list[HotLine]:
    """In the order in which the heaviest trails have them, and so a callee's line before its caller's."""
    own: defaultdict[tuple[str, int], defaultdict[Line, float]] = defaultdict(lambda: defaultdict(float))
    total: defaultdict[tuple[str, int], float] = defaultdict(float)
    for (_, trail), worth in sorted(profile.trails.items(), key=lambda item: -item[1]):
        lines = [line for line in trail if isinstance(line, Line) and line.source is not None]
        for depth, line in enumerate(lines):
            own[line.file, line.line][line] += 0 if depth else worth
        for place in {(line.file, line.line) for line in lines}:
            total[place] += worth
    whole, found = profile.total_worth, []
    for place, by_function in own.items():  # a line may hold a lambda, or be a template's
        line, worth = max(sorted(by_function), key=by_function.__getitem__), sum(by_function.values())
        function, share, with_calls = short_name(line.function), percent(worth, whole), percent(total[place], whole)
        found.append(HotLine(*place, function, round(worth), share, line.source or "", with_calls))
    return found


def hot_lines(profile: Profile) -> list[HotLine]:
    """The lines of a profile that has been `located`, hottest first. Shares are of the whole profile."""
    charged = (line for line in _every_line(profile) if line.share_pct)
    return sorted(charged, key=lambda line: (-line.share_pct, line.file, line.line))


def hot_calls(profile: Profile) -> list[HotLine]:
    """The innermost lines with most of the time in the project's functions that they call, innermost first.

    A quadratic loop often takes little time itself, and calls something cheap too often.
    """
    calls = (line for line in _every_line(profile) if line.total_pct - line.share_pct >= _MOST_PCT)
    return sorted(calls, key=lambda line: line.total_pct)[:_CALLS]
