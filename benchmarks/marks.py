"""How often `passgate history` marks unchanged code, and how often a real loss, in seeded simulations.

    python -m benchmarks.marks [--series 1000]

A series is 20 sources, a third of them measured twice. Runs scatter and sittings drift, both log-normally. Exits 1 if
over 3% of unchanged sources are marked in a case that has repeats.
"""

from __future__ import annotations

import argparse
import random
import sys
from typing import NamedTuple

from passgate.analysis.history.model import Conditions, Measurement
from passgate.analysis.history.regressions import judge_series

LIMIT = 0.03
SOURCES = 20
_CONDITIONS = Conditions("simulated", "", None, "Release", "a machine")


class Case(NamedTuple):
    runs: int
    scatter: float
    drift: float
    repeats: bool = True


CASES = [Case(3, 0.02, 0.02), Case(3, 0.25, 0), Case(3, 0.1, 0.1), Case(3, 0.02, 0.1), Case(1, 0.05, 0.05)]
UNSEEN_DRIFT = Case(3, 0.02, 0.1, repeats=False)


def simulate(seed: int, case: Case, loss: float = 0) -> list[bool]:
    """Whether each source after the first is marked. The last has the loss."""
    dice, measurements = random.Random(seed), []
    for source in range(SOURCES):
        for _ in range(2 if case.repeats and source % 3 == 0 else 1):
            level = 1e6 * dice.lognormvariate(0, case.drift) * (1 + loss * (source == SOURCES - 1))
            times = [level * dice.lognormvariate(0, case.scatter) for _ in range(case.runs)]
            measurements.append(Measurement(_CONDITIONS, str(source), "", "survey", source, times, 1, str(source)))
    return [point.is_regression for point in judge_series(measurements).points if point.change]


def false_rate(case: Case, series: int) -> float:
    return sum(sum(simulate(seed, case)) for seed in range(series)) / (series * (SOURCES - 1))


def found_rate(case: Case, series: int, loss: float) -> float:
    return sum(simulate(seed, case, loss)[-1] for seed in range(series)) / series


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--series", type=int, default=1000)
    series = parser.parse_args(argv).series
    rates = {case: false_rate(case, series) for case in (*CASES, UNSEEN_DRIFT)}
    print(f"{series:,} seeded series of {SOURCES} sources, a third of them measured twice.\n")
    print(
        "| Runs | They scatter by | Runs on other days drift by "
        "| Unchanged code is marked | 30% more time | Twice the time |"
    )
    print("|--:|--:|--:|--:|--:|--:|")
    for case, rate in rates.items():
        drift = f"{case.drift:.0%}" + ("" if case.repeats else ", and no source is measured twice")
        found = " | ".join(f"{found_rate(case, series, loss):.0%}" for loss in (0.3, 1))
        print(f"| {case.runs} | {case.scatter:.0%} | {drift} | {rate:.1%} | {found} |")
    return int(max(rates[case] for case in CASES) > LIMIT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
