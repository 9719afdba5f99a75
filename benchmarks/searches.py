"""Seeded simulations of `bisect` and `polluter`, and one search with real pytest.

    python -m benchmarks.searches [--every N]

Exits 1 if a polluter is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from tests.analysis.bisection.test_search import simulate
from tests.analysis.pollution.test_search import AROUND_THE_SEARCH, FAILED, PASSED, find_polluters, suite
from tests.cli.test_polluter import Tests

RATES = {
    "every run": (1.0, 300),
    "80% of runs": (0.8, 1000),
    "half of the runs": (0.5, 5000),
    "20% of runs": (0.2, 1000),
}
"""How often the bug shows, and the number of seeds."""
TESTS = 1000


def runs_to_find(polluter: str, tests) -> int:
    result = find_polluters(tests, "victim", lambda items: FAILED if polluter in items else PASSED)
    if result.polluters != [polluter]:
        sys.exit(f"{result.polluters} were blamed, and not {polluter}.")
    return result.runs + AROUND_THE_SEARCH


def runs_with_pytest() -> int:
    with tempfile.TemporaryDirectory() as folder:
        tests = Tests(Path(folder), "pytest")
        tests.write("pytest.ini", "[pytest]\naddopts = --disable-plugin-autoload\n")
        for file in range(TESTS // 50):
            bodies = {f"{n:02}": "seen.add(1)" if (file, n) == (13, 27) else "pass" for n in range(50)}
            tests.module(f"test_{file:02}", **bodies)
        tests.module("test_x", v="assert not seen")
        result = tests.hunt(tests.id("v"))
    if result["polluters"] != [tests.id("27", "test_13")]:
        sys.exit(f"With pytest, {result['polluters']} were blamed.")
    return result["runs"]


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth seed and position")
    every = parser.parse_args(argv).every
    print("Seeded simulations. `bisect` is given 64 commits; an inconclusive search is neither right nor wrong.\n")
    print("| The bug shows in | Seeds | Right | Wrong | Mean runs |\n|---|--:|--:|--:|--:|")
    for words, (rate, seeds) in RATES.items():
        results = [simulate(seed, rate) for seed in range(0, seeds, every)]
        right, wrong, runs = map(fmean, zip(*results, strict=True))
        print(f"| {words} | {len(results):,} | {right:.1%} | {wrong:.1%} | {runs:.1f} |")
    suites = suite(TESTS, 1), suite(TESTS, TESTS)
    runs = [runs_to_find(f"t{place}", tests) for tests in suites for place in range(0, TESTS, every)]
    print(
        f"\n`polluter` finds one polluter among {TESTS:,} tests in {min(runs)} to {max(runs)} runs, at whichever "
        f"position, the collection included.\nWith real pytest it took {runs_with_pytest()}."
    )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
