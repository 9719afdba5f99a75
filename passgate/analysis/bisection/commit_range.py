"""The commits between a good and a bad one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class CommitRange:
    good: str
    bad: str
    parents: Mapping[str, Sequence[str]]
    """For each commit that `bad` has and `good` lacks, children first. A parent may lie outside."""

    def reach(self, tips: Sequence[str]) -> dict[str, int]:
        """The commits that any of the tips contains, children first. Bit i is set if the i-th tip does."""
        masks = {tip: 1 << number for number, tip in enumerate(tips)}
        for commit, parents in self.parents.items():
            for parent in parents if commit in masks else ():
                masks[parent] = masks.get(parent, 0) | masks[commit]
        return {commit: masks[commit] for commit in self.parents if commit in masks}

    def below(self, commit: str, skipped: Callable[[str], bool]) -> tuple[list[str], list[str]]:
        """The commit with the skipped ones that lead up to it, and the parents of all those."""
        block, edge = [], {commit: True}
        for each, parents in self.parents.items():
            if each in edge and (each == commit or skipped(each)):
                block.append(each)
                del edge[each]
                edge |= dict.fromkeys(parents, True)
        return block, list(edge)
