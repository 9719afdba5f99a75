"""How often the rule of `measure` and `remeasure` accepts a candidate, on simulated machines.

    python -m benchmarks.risk [--trials 1000]

A gain of exactly `measure.min_gain` is the worst case for the stated risk. Exits 1 if over 2% are accepted.
"""

from __future__ import annotations

import argparse
import sys
from statistics import fmean

from tests.support.machines import NOISE, Program, share, verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    trials, worst = parser.parse_args().trials, 0.0
    print("| Noise | Unchanged code | A gain of exactly 1% | A gain of 10% | Its pairs |\n|---|--:|--:|--:|--:|")
    for name, noise in NOISE.items():
        same, least, real = (
            verdicts(Program(work=Program.work * left), count, **noise)
            for left, count in ((1, trials), (0.99, trials), (0.9, max(1, trials // 5)))
        )
        worst = max(worst, share(same), share(least))
        pairs = fmean(taken for _, taken in real)
        print(f"| {name} | {share(same):.1%} | {share(least):.1%} | {share(real):.0%} | {pairs:.0f} |", flush=True)
    return int(worst > 0.02 + 2 / trials)


if __name__ == "__main__":
    sys.exit(main())
