"""Reads a profile, narrows it to a Pass if one is named, and judges what is left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from passgate.analysis.profile import quality
from passgate.analysis.profile.attribution import focus, samples_by_pass
from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.names import is_unknown
from passgate.analysis.profile.read import read_profile
from passgate.analysis.profile.sources import Sources
from passgate.language import phrase, t

_ENOUGH = 30


@dataclass(frozen=True)
class Selection:
    profile: Profile
    total_samples: int
    samples_by_pass: dict[str, int]
    """Of the whole profile, as the total is."""
    reasons: list[str]
    """Why it proves nothing."""
    warnings: list[str]

    @property
    def verdict(self) -> str:
        return "inconclusive" if self.reasons else "warning" if self.warnings else "pass"


def remarks(notes: Sequence[str], warnings: Sequence[str], reasons: Sequence[str]) -> list[str]:
    labelled = {phrase("Note: {}"): notes, phrase("Warning: {}"): warnings, phrase("Inconclusive: {}"): reasons}
    return [t(label, text) for label, texts in labelled.items() for text in texts]


def select(
    path: Path,
    pass_name: str | None = None,
    frame: str | None = None,
    event: str | None = None,
    sources: Sources | None = None,
) -> Selection:
    whole = read_profile(path, event, sources)
    total, by_pass = whole.samples, samples_by_pass(whole)
    warnings: list[str | None] = []
    if name := pass_name or frame:
        inside = focus(whole, name, frame, drain=True)
        profile, reasons = inside.profile, inside.problems(min_samples=1)
    else:
        # With nothing to attribute, poor callers are only a warning: each function's own count is still right.
        profile, reasons = whole, [] if whole.samples else [t(quality.NO_SAMPLES)]
        warnings.append(quality.flat_stacks(whole))
        if problem := quality.no_symbols(whole):
            unnamed = sum(count for stack, count in whole.stacks.items() if is_unknown(stack[-1]))
            (reasons if 2 * unnamed > whole.samples else warnings).append(problem)
    if 0 < profile.samples < _ENOUGH:
        warnings.append(quality.too_few(profile.samples, _ENOUGH, name))
    return Selection(profile, total, by_pass, reasons, [warning for warning in warnings if warning])
