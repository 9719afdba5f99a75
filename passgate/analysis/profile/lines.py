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
    """The profile with each trail cut down to the one line that it is charged to, with that line's source.

    `library` holds regular expressions for more functions or modules that are charged to their callers.
    """
    notes = list(profile.notes)
    places = {place for _, trail in profile.trails for place in trail}
    at_address = _lines_at([place for place in places if isinstance(place, Address)], sources, notes)
    project = project_functions(profile, library)
    patterns = [user_pattern(text, "library") for text in library]

    def line_at(place: Address | Line) -> Line | None:
        if isinstance(place, Line):
            if place.source is not None:
                return place
            file = profile.module(place.function)
            text = sources.text(file if sources.has(file) else place.file, place.line) if place.line > 0 else ""
            return Line(place.function, file, place.line, text)
        module = profile.module(place.function)
        own = [
            line
            for line in at_address[place]
            if not any(each.search(qualified_name(line.function)) or each.search(module) for each in patterns)
        ]
        # Line 0 is code that the compiler has made from several lines. The call that was inlined is then the best.
        line = next((line for line in own if line.line), next(iter(own), None))
        return line and line._replace(source=sources.text(line.file, line.line) if line.line else "")

    charged_at = {
        place: line_at(place)
        for place in places
        if isinstance(place, Address) or place.function in project or place.source is not None
    }
    trails: defaultdict[tuple[Stack, Trail], float] = defaultdict(float)
    for (stack, trail), worth in profile.trails.items():
        if (line := next(filter(None, map(charged_at.get, trail)), None)) and line.line > 0:
            trails[stack, (line,)] += worth
    if sources.changed:
        notes.append(
            t(
                "Lines or their source are left out for what changed after the profile: {}.",
                some(sorted(sources.changed)),
            )
        )
    return replace(profile, trails=dict(trails), notes=tuple(notes))


def hot_lines(profile: Profile) -> list[HotLine]:
    """The lines of a profile that has been `located`, hottest first. Shares are of the whole profile."""
    worths: defaultdict[tuple[str, int], defaultdict[Line, float]] = defaultdict(lambda: defaultdict(float))
    for (_, trail), worth in profile.trails.items():
        if trail and isinstance(line := trail[0], Line) and line.source is not None:
            worths[line.file, line.line][line] += worth
    whole, found = profile.total_worth, []
    for _, by_function in sorted(worths.items()):  # a line may hold a lambda, or be a template's
        line, worth = max(sorted(by_function), key=by_function.__getitem__), sum(by_function.values())
        share = percent(worth, whole)
        found.append(HotLine(line.file, line.line, short_name(line.function), round(worth), share, line.source or ""))
    return sorted(found, key=lambda each: -each.share_pct)
