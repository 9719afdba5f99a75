"""How often pass-perf accepts unchanged code, and how often a real 10% gain, while other work fights for the core.

    python -m benchmarks.false_accepts [--trials 200] [--gain-trials 50] [--pairs 6] [--quiet-machine]

A real run of pass-perf on the tests' tiny compiler is taken as far as the candidate's build. Each trial then takes a
fresh copy of that run through its `measure` and `remeasure` steps. Exits 1 if over 3% of unchanged code is accepted.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.flows.tiny import Tiny

WORK = 400_000
LIMIT = 0.03


def make_noise() -> None:
    """Bursts and lulls of about the length of one run, which is the hardest kind for pairs to cancel."""
    chance = random.Random(0)
    while True:
        end = time.monotonic() + chance.expovariate(1 / 0.05)
        while time.monotonic() < end:
            pass
        time.sleep(chance.expovariate(1 / 0.1))


def prepare(folder: Path, work: int, pairs: int) -> Tiny:
    tiny = Tiny.new(folder / "prepared")
    settings = ("measure.min_gain=1%", f"measure.pairs={pairs}", "workload.size=5")
    tiny("start", "pass-perf", *(word for setting in settings for word in ("--set", setting)), code=4)
    tiny.open_edit()
    # A new line moves only the debug information. Without it, the same bytes would be refused unmeasured.
    tiny.replace("src/passes.cpp", f"const long kSlowWork = {WORK};", f"\nconst long kSlowWork = {work};")
    tiny("submit", "edit", code=0)
    for step in ("tests", "build-candidate"):
        tiny("run", "--step", step, code=0)
    return tiny


def trial(prepared: Tiny, folder: Path) -> tuple[bool, bool, float]:
    """Whether it was accepted, whether that took a second look, and the spread of the baseline's times."""
    tiny = prepared.copy(folder / "trial")
    for step in ("measure", "remeasure"):
        tiny("run", "--step", step)
    states = tiny.states()
    times = [pair[0] for pair in tiny.facts("measure")["times_us"]]
    shutil.rmtree(tiny.root)
    accepted = states["measure"] == "done" and states["remeasure"] in ("done", "skipped")
    return accepted, states["remeasure"] in ("done", "failed"), statistics.stdev(times) / statistics.mean(times)


def series(name: str, work: int, trials: int, pairs: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PASSGATE_MEASUREMENT_LOCK"] = f"{scratch}/lock"
        prepared = prepare(Path(scratch), work, pairs)
        accepted, second, spread = zip(*(trial(prepared, Path(scratch)) for _ in range(trials)), strict=True)
    print(
        f"{name}: {sum(accepted)} of {trials} accepted ({statistics.mean(accepted):.1%}); {sum(second)} second looks; "
        f"runs of one build varied by {statistics.median(spread):.0%}",
        flush=True,
    )
    return statistics.mean(accepted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--gain-trials", type=int, default=50)
    parser.add_argument("--pairs", type=int, default=6)
    parser.add_argument("--quiet-machine", action="store_true", help="add no noise")
    args = parser.parse_args()
    if not args.quiet_machine:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        multiprocessing.Process(target=make_noise, daemon=True).start()
    false_rate = series("unchanged code", WORK, args.trials, args.pairs) if args.trials else 0
    if args.gain_trials:
        series("10% less work", WORK * 9 // 10, args.gain_trials, args.pairs)
    return int(false_rate > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
