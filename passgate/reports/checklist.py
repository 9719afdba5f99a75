"""Holds a written optimisation report against raw evidence.

It shares no arithmetic with what wrote the report. That starts from the steps' summaries; this starts from each run's
times and from the folded stacks, and sees only the Markdown.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, geometric_mean, median, stdev
from typing import Any

from scipy.special import stdtrit

from passgate.analysis.profile.hotspots import charged
from passgate.analysis.profile.read import read_profile
from passgate.language import phrase, speaking, t
from passgate.reports._reading import Reading, Row, read

HEADINGS = phrase("Basics | Overview | Optimisations | Summary of figures | Lessons | Appendix")
VERDICTS = {True: phrase("Target met"), False: phrase("Target missed")}
_WITHOUT_TARGET = {True: phrase("Gain proven, with no target set"), False: phrase("No gain proven")}

Runs = Sequence[Mapping[str, float]]
"""Each has pass_us, count, min_us, max_us, others_us, wall_us, cpu_us and peak_bytes."""
_Table = list[list[float]]
# A profile's table keeps two decimals of each share, and overloads of one name are added up.
_SHARE_SLACK = 0.0003


@dataclass(frozen=True)
class Paired:
    baseline: Runs
    candidate: Runs
    confidence: float
    instructions: Mapping[str, Any] | None = None
    """The count, if that is what the gain is proven in."""


@dataclass(frozen=True)
class Stacks:
    folded: Path
    logged_us: float
    """The Pass's time in the profiled run, for samples that do not say what they are worth."""
    library: Sequence[str] = ()


@dataclass(frozen=True)
class Evidence:
    goal: Mapping[str, Any]
    baseline: Runs
    rounds: Mapping[int, Paired] = field(default_factory=dict)
    headline: Paired | None = None
    """The baseline against the final source: one of the rounds, or a measurement of its own."""
    profiles: Mapping[str, Stacks] = field(default_factory=dict)
    """By the names that the report's `check: shares` marks use. Each must be shown."""
    pictures: Sequence[str] = ()
    """Those that the report must link to."""
    at_target: tuple[float, float] | None = None
    """The Pass's time in a real run at the target size, and the time allowed. It decides the headline."""


@dataclass(frozen=True)
class Faults:
    missing_sections: list[str]
    wrong_figures: list[str]
    missing_pictures: list[str]
    unprofiled_functions: list[str]
    contributions_add_up: bool

    @property
    def sound(self) -> bool:
        faults = self.missing_sections, self.wrong_figures, self.missing_pictures, self.unprofiled_functions
        return self.contributions_add_up and not any(faults)


def check(report: Path, language: str, evidence: Evidence) -> Faults:
    page = read(report.read_text(encoding="utf-8-sig", errors="replace"))
    with speaking(language):
        return Faults(
            list(_sections(page, t(HEADINGS).split(" | "))),
            [*_figures(page, evidence), *_verdict(page, evidence)],
            _pictures(page, report.parent, evidence.pictures),
            list(_shares(page, evidence.profiles)),
            _adds_up(page, evidence),
        )


def _sections(page: Reading, wanted: Sequence[str]) -> Iterator[str]:
    found = [heading for heading, _ in page.sections]
    yield from (heading for heading in wanted if (heading, True) not in page.sections)
    yield from (t("{} (not one of the six)", heading) for heading in found if heading not in wanted)
    known = [heading for heading in found if heading in wanted]
    if known != [heading for heading in wanted if heading in known]:
        yield t("the headings are repeated or out of order")


def _pictures(page: Reading, folder: Path, wanted: Sequence[str]) -> list[str]:
    def travels(link: str) -> bool:
        path = (folder / link).resolve()
        return not Path(link).is_absolute() and path.is_relative_to(folder.resolve()) and path.is_file()

    broken = [link for link in dict.fromkeys(page.links) if not travels(link)]
    return broken + [t("{} (not shown)", name) for name in wanted if name not in page.links]


def _each(runs: Runs) -> list[float]:
    return [max(1, run["pass_us"]) / runs[0]["count"] for run in runs]


def _mean(runs: Runs) -> float:
    return geometric_mean(_each(runs))


def _gains(paired: Paired) -> list[float]:
    """The gain, and its lower and upper bounds."""
    logs = [math.log(b / a) for a, b in zip(_each(paired.baseline), _each(paired.candidate), strict=True)]
    margin = float(stdtrit(len(logs) - 1, paired.confidence)) * stdev(logs) / math.sqrt(len(logs))
    return [1 - math.exp(min(fmean(logs) + offset, math.log(1e6))) for offset in (0, margin, -margin)]


def _result(paired: Paired) -> _Table:
    before, after = _mean(paired.baseline), _mean(paired.candidate)
    gain, low, high = _gains(paired)
    if counted := paired.instructions:
        less = 1 - counted["after"] / counted["before"]
        return [[less, before, after, len(paired.baseline), paired.confidence, low, high]]
    return [[before, after, before - after, gain, before / after, len(paired.baseline), paired.confidence, low, high]]


def _overview(*sides: Runs) -> _Table:
    def column(runs: Runs) -> list[float]:
        keys = ("max_us", "min_us", "others_us", "wall_us", "cpu_us")
        times = [geometric_mean([max(1, run[key]) for run in runs]) for key in keys]
        return [_mean(runs), *times, round(median(run["peak_bytes"] for run in runs))]

    rows = [list(row) for row in zip(*map(column, sides), strict=True)]
    return [[*row, row[1] / row[0] - 1] if row[1:] and row[0] else row for row in rows]


def _target(evidence: Evidence) -> tuple[list[float], bool]:
    """The target beside what was reached, and whether that meets it."""
    goal, headline = evidence.goal, evidence.headline
    if goal["kind"] == "gain":
        proven = (headline.instructions or {"low": _gains(headline)[1]})["low"] if headline else 0.0
        return [goal["gain"], proven], proven > 0 and proven >= goal["gain"]
    share = goal["ops"] / goal["at_ops"] if goal["kind"] == "ops" else 1 / evidence.baseline[0]["count"]
    target, reached = share * goal["seconds"] * 1e6, _mean(headline.candidate if headline else evidence.baseline)
    return [target, reached], reached <= target


def _trend(evidence: Evidence) -> _Table:
    headline, rounds = evidence.headline, list(evidence.rounds.values())
    stages = [headline.baseline if headline else evidence.baseline, *(each.candidate for each in rounds)]
    if headline and all(headline is not each for each in rounds):
        stages.append(headline.candidate)
    return [[len(runs), _mean(runs), min(_each(runs)), max(_each(runs))] for runs in stages]


def _contributions(headline: Paired, rounds: Sequence[Paired]) -> _Table:
    before, after = _mean(headline.baseline), _mean(headline.candidate)
    gains = [_gains(each)[0] for each in rounds]
    drops = [gain * math.prod(1 - earlier for earlier in gains[:index]) for index, gain in enumerate(gains)]
    parts = [(before - after) * drop / sum(drops) for drop in drops]
    rows = zip([*gains, 1 - after / before], [*parts, before - after], strict=True)
    return [[gain, saved, saved / before] for gain, saved in rows]


def _has_contributions(evidence: Evidence) -> bool:
    """They divide a saving in time."""
    measurements = (evidence.headline, *evidence.rounds.values())
    return bool(evidence.rounds) and not any(each and each.instructions for each in measurements)


def _expected(evidence: Evidence) -> dict[str, _Table]:
    headline = evidence.headline
    tables = {
        "headline": _result(headline) if headline else [[_mean(evidence.baseline)]],
        "overview": _overview(headline.baseline, headline.candidate) if headline else _overview(evidence.baseline),
        "target": [_target(evidence)[0]],
        "trend": _trend(evidence),
    }
    if headline and _has_contributions(evidence):
        tables["contributions"] = _contributions(headline, list(evidence.rounds.values()))
    return tables | {f"round {number}": _result(paired) for number, paired in evidence.rounds.items()}


def _figures(page: Reading, evidence: Evidence) -> Iterator[str]:
    expected = _expected(evidence)
    yield from (t("{}: not in the report", name) for name in expected if name not in dict(page.blocks))
    for name, rows in page.blocks:
        if name.startswith("shares "):
            continue
        if [len(row.figures) for row in rows] != list(map(len, expected.get(name, []))):
            yield t("{}: not the figures that were measured", name)
            continue
        for row, truths in zip(rows, expected[name], strict=True):
            for index, (figure, truth) in enumerate(zip(row.figures, truths, strict=True)):
                # Rounding a column so that it adds up may move a figure by one in its last digit.
                slack = 3 * rows[-1].figures[index].rounding if name == "contributions" and index else 0
                if not figure.shows(truth, slack):
                    yield t("{}: {}, where the runs give {:.4g}", name, figure.text, truth)


def verdicts(goal: Mapping[str, Any]) -> dict[bool, str]:
    """The words for meeting this goal, and for missing it."""
    return {met: t(words) for met, words in (_WITHOUT_TARGET if goal.get("first_gain") else VERDICTS).items()}


def _verdict(page: Reading, evidence: Evidence) -> Iterator[str]:
    measured, real = _target(evidence)[1] and not evidence.goal.get("missed_before"), evidence.at_target
    words = verdicts(evidence.goal)
    right = {"headline": words[real[0] <= real[1] if real else measured], "target": words[measured]}
    for name, rows in page.blocks:
        if name in right and not all(row.label.startswith(right[name]) for row in rows):
            yield t("{}: the runs give '{}'", name, right[name])


def _adds_up(page: Reading, evidence: Evidence) -> bool:
    rows, headline = dict(page.blocks).get("contributions", []), evidence.headline
    if not headline or not _has_contributions(evidence):
        return not rows
    if [len(row.figures) for row in rows] != [3] * (len(evidence.rounds) + 1):
        return False
    before, after = _mean(headline.baseline), _mean(headline.candidate)
    for index, truth in ((1, before - after), (2, 1 - after / before)):
        *parts, total = (row.figures[index] for row in rows)
        if sum(part.value for part in parts) != total.value or not total.shows(truth):
            return False
    return True


def _shares_in(stacks: Stacks) -> tuple[dict[str, float], float]:
    profile = read_profile(stacks.folded)
    counts: Counter[str] = Counter()
    for spot in charged(profile, stacks.library):
        counts[" ".join(spot.short.split())] += spot.charged
    whole_us = 1e6 * profile.seconds if profile.seconds else stacks.logged_us
    return {name: count / profile.samples for name, count in counts.items()}, whole_us


def _shares(page: Reading, profiles: Mapping[str, Stacks]) -> Iterator[str]:
    known = {name: _shares_in(stacks) for name, stacks in profiles.items()}
    unshown = {name for name, (shares, _) in known.items() if shares}
    for mark, rows in page.blocks:
        kind, *names = mark.split()
        if kind != "shares":
            continue
        unshown -= set(names)
        for row in rows:
            if not set(names) <= known.keys() or not _holds(row, [known[name] for name in names]):
                yield f"{row.label} ({', '.join(names)})"
    yield from (t("the profile {} is not shown", name) for name in sorted(unshown))


def _holds(row: Row, profiles: list[tuple[dict[str, float], float]]) -> bool:
    """A row gives a share and a time for each profile that has the function, and nothing for one that has not."""
    truths = [
        (shares[row.label] * whole, _SHARE_SLACK * whole)
        for shares, whole_us in profiles
        if row.label in shares
        for whole in (1, whole_us)
    ]
    if not truths or len(truths) != len(row.figures):
        return False
    return all(figure.shows(*truth) for figure, truth in zip(row.figures, truths, strict=True))
