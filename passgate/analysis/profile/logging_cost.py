"""The part of a Pass's time that goes to logging, and whether a gain is only a saving there.

The log is switched on for the measurement, so no user would see such a gain.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

from passgate.analysis.profile.model import Profile, Stack
from passgate.analysis.profile.names import qualified_name
from passgate.analysis.profile.origin import user_pattern

_FORMATS = re.compile(
    r"(?:[tT]o_?[sS]tr(?:ing)?|[a-z]Str|::str|::[dD]ump|printf(?:_chk)?)$|^fmt::"
    r"|^std::.*(?:ostream|stringstream|operator<<)"
)
# In standard errors. Samples alone must not accuse an edit that left logging as it was: this is 1 in 30,000.
_SURE = 4
# Arguments that are formatted inline have no frame. This much of a saving in logging may show outside it.
_UNSEEN = 0.1


@dataclass(frozen=True)
class Logging:
    share: float
    """Of the Pass's samples, with `arguments`."""
    arguments: float
    """The share in formatting that a function which also logs has asked for."""
    samples: int
    """All of the Pass's samples."""
    process_samples: int
    """The samples in logging, in the whole process."""
    lines: int
    """The lines of the whole log."""


@dataclass(frozen=True)
class Split:
    """A gain in two parts, each as a fraction of the baseline's time."""

    in_logging: float
    outside: float
    outside_low: float
    only_logging: bool


def logger_depth(patterns: Sequence[str]) -> Callable[[Stack], int | None]:
    """Finds the outermost logging frame of a stack. The root is the Pass itself, whatever it is called."""
    compiled = [user_pattern(pattern, "profile.logging") for pattern in patterns]

    @functools.cache
    def logs(frame: str) -> bool:
        return any(pattern.search(qualified_name(frame)) for pattern in compiled)

    return lambda stack: next((depth for depth in range(1, len(stack)) if logs(stack[depth])), None)


def logging_samples(profile: Profile, patterns: Sequence[str]) -> int:
    depth_in = logger_depth(patterns)
    return sum(count for stack, count in profile.stacks.items() if depth_in(stack))


def logging_in(inside: Profile, patterns: Sequence[str], process_samples: int, lines: int) -> Logging:
    depth_in = logger_depth(patterns)
    depths = {stack: depth for stack in inside.worth if (depth := depth_in(stack))}
    callers = {stack[depth - 1] for stack, depth in depths.items()}

    def formats(stack: Stack) -> bool:
        return any(
            stack[depth - 1] in callers and _FORMATS.search(qualified_name(stack[depth]))
            for depth in range(1, len(stack))
        )

    whole = inside.total_worth or 1
    direct = sum(inside.worth[stack] for stack in depths) / whole
    arguments = sum(worth for stack, worth in inside.worth.items() if stack not in depths and formats(stack)) / whole
    return Logging(direct + arguments, arguments, inside.samples, process_samples, lines)


def _variance(share: float, samples: int) -> float:
    """Agresti and Coull's, which is not zero for a share of 0 or 1."""
    middle = (share * samples + 2) / (samples + 4)
    return middle * (1 - middle) / (samples + 4)


def split_gain(before: Logging, after: Logging, gain: float, low: float, confidence: float) -> Split:
    """`gain` and its lower bound `low` are from the paired runs; the profiles only say how to divide it.

    It is only logging if no gain is shown outside logging, and a saving in logging is shown that is half of it or more.
    """
    lost = max(0, before.lines - after.lines) / max(1, before.lines)
    # While every line is still written, formatting that has gone was not for the log.
    then, now = (side.share - (0 if lost else side.arguments) for side in (before, after))
    left = 1 - gain
    error = math.sqrt(_variance(then, before.samples) + left**2 * _variance(now, after.samples))
    saved = then - left * now
    outside = gain - saved
    outside_low = outside - math.hypot(NormalDist().inv_cdf(confidence) * error, (1 - now) * (gain - low))

    by_samples = saved >= gain / 2 and saved > _SURE * math.hypot(error, now * (gain - low) / 2)
    # The count of lines is exact, so it shows a saving that is too small for the Pass's samples to show.
    cost_of_lost = min(then, lost * before.process_samples / max(1, before.samples))
    by_lines = min(cost_of_lost, saved + 2 * error) >= gain / 2
    shown_outside = outside_low > _UNSEEN * max(0, saved)
    return Split(saved, outside, outside_low, not shown_outside and (by_samples or by_lines))
