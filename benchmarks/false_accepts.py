"""How often pass-perf accepts unchanged code, and how often a real 10% gain, while other work fights for the core.

    python -m benchmarks.false_accepts [--trials 200] [--gain-trials 50] [--quiet-trials 30] [--pairs 6]
                                       [--quiet-machine]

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
_LEAST_NOISE = 0.02


def make_noise() -> None:
    """Bursts and lulls of about the length of one run, which is the hardest kind for pairs to cancel."""
    chance = random.Random(0)
    while True:
        end = time.monotonic() + chance.expovariate(1 / 0.05)
        while time.monotonic() < end:
            pass
        time.sleep(chance.expovariate(1 / 0.1))


def let_noise_in(tiny: Tiny) -> None:
    """For the tests' sake it spins and logs by the CPU clock. Here it does fixed work, and logs wall time."""
    tiny.replace("src/passes.h", "CLOCK_THREAD_CPUTIME_ID", "CLOCK_MONOTONIC")
    head = "void Spin(long steps) {\n"
    body = tiny.read("src/passes.cpp").partition(head)[2].partition("\n}\n")[0]
    tiny.replace("src/passes.cpp", head + body, head + "    for (volatile long n = 0; n < steps; n = n + 1) continue;")
    tiny.commit()


def prepare(folder: Path, work: int, pairs: int) -> Tiny:
    tiny = Tiny.new(folder / "prepared")
    let_noise_in(tiny)
    settings = ("measure.min_gain=1%", f"measure.pairs={pairs}", "workload.size=5")
    tiny("start", "pass-perf", *(word for setting in settings for word in ("--set", setting)), code=4)
    tiny.open_edit()
    # A new line moves only the debug information. Without it, the same bytes would be refused unmeasured.
    tiny.replace("src/passes.cpp", f"const long kSlowWork = {WORK};", f"\nconst long kSlowWork = {work};")
    tiny("submit", "edit", code=0)
    for step in ("tests", "build-candidate", "same-output", "build-candidate-debug", "corpus", "lines"):
        tiny("run", "--step", step, code=0)
    return tiny


def trial(prepared: Tiny, folder: Path) -> tuple[bool, float]:
    """Whether it was accepted, and the spread of the baseline's times."""
    tiny = prepared.copy(folder / "trial")
    for step in ("measure", "remeasure"):
        tiny("run", "--step", step)
    states = tiny.states()
    times = [pair[0] for pair in tiny.facts("measure")["times_us"]]
    shutil.rmtree(tiny.root)
    accepted = states["measure"] == "done" and states["remeasure"] in ("done", "skipped")
    return accepted, statistics.stdev(times) / statistics.mean(times)


def series(name: str, work: int, trials: int, pairs: int, noisy: bool) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PASSGATE_MEASUREMENT_LOCK"] = f"{scratch}/lock"
        prepared = prepare(Path(scratch), work, pairs)
        accepted, spread = zip(*(trial(prepared, Path(scratch)) for _ in range(trials)), strict=True)
    if noisy and statistics.median(spread) < _LEAST_NOISE:
        sys.exit(f"Runs of one build varied by under {_LEAST_NOISE:.0%}, so the noise did not reach them.")
    limit = f"; the limit is {LIMIT:.0%}" if work == WORK else ""
    share = f"{sum(accepted)} of {trials} ({statistics.mean(accepted):.1%}{limit})"
    print(f"| {name} | {statistics.median(spread):.0%} | {share} |", flush=True)
    return statistics.mean(accepted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--gain-trials", type=int, default=50)
    parser.add_argument("--quiet-trials", type=int, default=30, help="of the gain, before the noise begins")
    parser.add_argument("--pairs", type=int, default=6)
    parser.add_argument("--quiet-machine", action="store_true", help="add no noise")
    parser.add_argument("--no-limits", action="store_true", help="exit 0 on a miss, as for a run too short to judge")
    args = parser.parse_args()
    print(
        f"A candidate goes through `pass-perf`'s own `measure` and `remeasure` steps, with {args.pairs} pairs and then "
        f"{2 * args.pairs}"
        + ("." if args.quiet_machine else ",\nwhile a noise process fights for the same core in bursts.")
    )
    print("\n| Candidate | Runs of one build varied by | Accepted |\n|---|--:|--:|", flush=True)
    if noisy := not args.quiet_machine:
        if args.quiet_trials:
            series("10% less work, with no noise added", WORK * 9 // 10, args.quiet_trials, args.pairs, False)
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        multiprocessing.Process(target=make_noise, daemon=True).start()
    false_rate = series("unchanged code", WORK, args.trials, args.pairs, noisy) if args.trials else 0
    if args.gain_trials:
        series("10% less work", WORK * 9 // 10, args.gain_trials, args.pairs, noisy)
    return int(false_rate > LIMIT and not args.no_limits)


if __name__ == "__main__":
    sys.exit(main())
