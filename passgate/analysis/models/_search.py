"""The search for a smallest set of nodes that, kept in fp32, cure a run in fp16.

Nodes are ranked by the error that fp16 makes in each alone. The shortest part of that ranking which cures the run is
then thinned out, until no single node can be left out. Each choice is settled by running the model.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy

from passgate.analysis.models._evaluator import Evaluator, Fp16, Stopped, Tensors

_DECAY = 0.25
"""How much of a node's rank goes to the nodes that feed it: their rounding is the error that it enlarges."""


class OutOfTime(Exception):
    pass


class Search:
    def __init__(
        self,
        evaluator: Evaluator,
        rounding: Fp16,
        given: Collection[int],
        cures: Callable[[Tensors, Collection[int]], bool],
        sound: Callable[[str, Any], bool] | None,
        deadline: float,
    ) -> None:
        """A run is given up at the first tensor that is not `sound`. `deadline` is on the monotonic clock."""
        self._evaluator, self._rounding, self._given = evaluator, rounding, frozenset(given)
        self._cures, self._sound, self._deadline = cures, sound, deadline
        self._tensors: Tensors | None = None
        self._failed: set[frozenset[int]] = {frozenset()}
        self.best: frozenset[int] = frozenset()
        """The last set that cured the run, without the given nodes. Empty if there is none."""

    def find(self, wide: Tensors, candidates: Collection[int]) -> None:
        """Raises OutOfTime."""
        if not self._try(candidates):
            return
        ranked = self._ranked(wide, candidates)
        failing, curing = 0, len(ranked)
        while curing - failing > max(1, failing // 8):  # thinning takes out the rest more cheaply
            middle = max(failing + 1, math.isqrt(max(failing, 1) * curing))
            failing, curing = (failing, middle) if self._try(ranked[:middle]) else (middle, curing)
        self._thin(ranked[:curing][::-1])
        # Leaving one node out can make another needless, such as the one that fed it.
        while sum(self._try(self.best - {index}) for index in sorted(self.best, reverse=True)):
            pass

    def _thin(self, nodes: Sequence[int]) -> None:
        """Leaves out a few at a time: twice as many after a success, and half as many after a failure."""
        at, count = 0, max(1, len(nodes) // 8)
        while at < len(nodes):
            if self._try(self.best.difference(nodes[at : at + count])):
                at, count = at + count, count * 2
            elif count > 1:
                count //= 2
            else:
                at += 1

    def _try(self, nodes: Collection[int]) -> bool:
        if (chosen := frozenset(nodes)) in self._failed:
            return False
        if time.monotonic() > self._deadline:
            raise OutOfTime
        keep = chosen | self._given
        try:
            tensors = self._evaluator.run(self._rounding, keep, self._tensors, chosen ^ self.best, self._sound)
            if self._cures(tensors, keep):
                self.best, self._tensors = chosen, tensors
                return True
        except Stopped:
            pass
        self._failed.add(chosen)
        return False

    def _ranked(self, wide: Tensors, candidates: Collection[int]) -> list[int]:
        evaluator = self._evaluator
        ranks = [0.0] * len(evaluator.steps)
        for index, step in reversed(list(enumerate(evaluator.steps))):
            if index in candidates:
                try:
                    alone = evaluator.compute(step, wide, self._rounding)
                    ranks[index] = max(ranks[index], *(_error(wide[name], x) for name, x in alone.items()))
                except Stopped:  # a rounded value has become a wrong index or shape
                    ranks[index] = 1.0
            for maker in (evaluator.makers[name] for name in step.inputs if name in evaluator.makers):
                ranks[maker] = max(ranks[maker], ranks[index] * _DECAY)
        return sorted(candidates, key=lambda index: (-ranks[index], index))


def _error(wide: Any, half: Any) -> float:
    """The relative L2 error, and at most 1."""
    if not isinstance(wide, numpy.ndarray):
        return 0.0
    if wide.shape != half.shape or wide.dtype.kind != "f":
        return float(not numpy.array_equal(wide, half))
    finite = numpy.isfinite(wide)
    exact, rounded = wide[finite].astype(float), half[finite].astype(float)
    if not numpy.isfinite(rounded).all():
        return 1.0
    return min(1.0, float(numpy.linalg.norm(rounded - exact) / (numpy.linalg.norm(exact) or 1.0)))
