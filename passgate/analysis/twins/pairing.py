"""What became of each site in the files that a fix changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from passgate.analysis.twins.sites import Site
from passgate.analysis.twins.trees import Hunk

State = Literal["changed", "guarded", "left_alone", "new"]


@dataclass(frozen=True)
class Fate:
    state: State
    site: Site
    """As it is today, or as it was if nothing there matches any more."""
    path: str
    line: int
    gone: bool = False


@dataclass(frozen=True)
class Edit:
    """One file's sites before and after."""

    old: Sequence[Site]
    new: Sequence[Site]
    path: str
    hunks: Sequence[Hunk]

    def today(self, line: int) -> int:
        shift = 0
        for hunk in self.hunks:
            if line < hunk.old.start:
                break
            if line in hunk.old:
                return max(1, min(hunk.new.start + line - hunk.old.start, hunk.new.stop - 1))
            shift = hunk.new.stop - hunk.old.stop
        return line + shift

    def place(self, line: int, *, old: bool) -> Hashable:
        """The same for a line of the base and the lines that took its place."""
        hunk = next((hunk for hunk in self.hunks if line in (hunk.old if old else hunk.new)), None)
        return self.path, hunk or (self.today(line) if old else line)


def fates(edits: Sequence[Edit]) -> Iterator[Fate]:
    old = {site: edit for edit in edits for site in edit.old}
    new = {site: edit for edit in edits for site in edit.new}
    place = {site: edit.place(site.lines.start, old=site in old) for site, edit in (old | new).items()}

    def pairs(key: Callable[[Site], Hashable]) -> Iterator[tuple[Site, Site]]:
        waiting = defaultdict(list)
        for site in old:
            waiting[key(site)].append(site)
        for after in list(new):
            if candidates := waiting[key(after)]:
                before = candidates.pop(0)
                del old[before], new[after]
                yield before, after

    in_place = list(pairs(lambda site: (place[site], site.tokens)))
    moved = list(pairs(lambda site: (site.function.name, site.tokens)))
    for before, after in in_place + moved:
        yield Fate(_state(before, after), after, after.path, after.lines.start)
    for _, after in [*pairs(place.__getitem__), *pairs(lambda site: site.function if site.is_definition else site)]:
        yield Fate("changed", after, after.path, after.lines.start)
    yield from (Fate("changed", site, edit.path, edit.today(site.lines.start), gone=True) for site, edit in old.items())
    yield from (Fate("new", site, site.path, site.lines.start) for site in new)


def _state(before: Site, after: Site) -> State:
    """Of a site whose own text is the same."""
    if after.wrapping > before.wrapping:
        return "changed"
    return "guarded" if after.guards - before.guards else "left_alone"
