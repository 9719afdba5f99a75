"""How often pass-perf accepts unchanged code, and how often a real gain, while other work fights for the core.

    python -m benchmarks.false_accepts [--trials 200] [--gain-trials 50] [--other-trials 10] [--quiet-machine]

A real run of pass-perf on the tests' tiny compiler is taken as far as the candidate's build. Each trial then takes a
fresh copy of that run through its `measure` and `remeasure` steps, with the default rule. Exits 1 if over 2% of
unchanged code is accepted, under 80% of a 10% gain, or not every 2% gain by instructions.
"""

from __future__ import annotations

import argparse
import csv
import multiprocessing
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.flows.tiny import Tiny

WORK = 400_000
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


def prepare(folder: Path, work: int, metric: str) -> Tiny:
    tiny = Tiny.new(folder / "prepared")
    tiny.replace("passgate.yaml", "  pairs: 6\n", "")
    let_noise_in(tiny)
    settings = ("measure.min_gain=1%", f"measure.metric={metric}", "workload.size=5")
    tiny("start", "pass-perf", *(word for setting in settings for word in ("--set", setting)), code=4)
    tiny.open_edit()
    # A new line moves only the debug information. Without it, the same bytes would be refused unmeasured.
    tiny.replace("src/passes.cpp", f"const long kSlowWork = {WORK};", f"\nconst long kSlowWork = {work};")
    tiny("submit", "edit", code=0)
    for step in ("tests", "build-candidate", "same-output", "build-candidate-debug", "corpus", "lines"):
        tiny("run", "--step", step, code=0)
    return tiny


@dataclass(frozen=True)
class Result:
    accepted: bool
    spread: float
    """Of the baseline's times, as they were logged."""
    pairs: int
    seconds: float


@dataclass
class Series:
    name: str
    gain: float
    trials: int
    limits: tuple[float, float] = (0, 1)
    metric: str = "time"
    fixed_pairs: int | None = None
    results: list[Result] = field(default_factory=list)

    def try_once(self, prepared: Tiny, folder: Path) -> None:
        tiny = prepared.copy(folder / "trial")
        tiny("run", "--step", "measure", *(("--set", f"measure.pairs={self.fixed_pairs}") if self.fixed_pairs else ()))
        receipts = tiny.receipts("measure")
        if receipts[0]["facts"]["verdict"] == "inconclusive":
            tiny("run", "--step", "remeasure")
            receipts += tiny.receipts("remeasure")
        with next(tiny.root.glob(f".passgate/runs/*/{receipts[0]['dir']}/pairs.csv")).open() as file:
            times = [int(row["logged_pass_us"]) for row in csv.DictReader(file) if row["side"] == "baseline"]
        shutil.rmtree(tiny.root)
        last = receipts[-1]["facts"]
        accepted = last["verdict"] == "faster" and not last["hollow"] and last["metric"] == self.metric
        pairs, seconds = (
            sum(each["facts"]["pairs"] + each["facts"]["set_aside"] for each in receipts),
            sum(each["seconds"] for each in receipts),
        )
        self.results.append(Result(accepted, statistics.stdev(times) / statistics.mean(times), pairs, seconds))

    def mean(self, name: str) -> float:
        return statistics.fmean(getattr(each, name) for each in self.results)

    @property
    def spread(self) -> float:
        return statistics.median(each.spread for each in self.results)

    def row(self) -> str:
        accepted = f"{sum(each.accepted for each in self.results)} of {len(self.results)} ({self.mean('accepted'):.1%})"
        cost = f"{self.mean('pairs'):.1f} | {self.mean('seconds'):.1f} s"
        return f"| {self.name} | {self.spread:.0%} | {accepted} | {cost} |"


def take_turns(all_series: list[Series], scratch: Path) -> None:
    """Each series is spread over the whole time, so that all meet the same machine."""
    prepared: dict[tuple[float, str], Tiny] = {}
    turns = [((number + 0.5) / series.trials, series) for series in all_series for number in range(series.trials)]
    for done, (_, series) in enumerate(sorted(turns, key=lambda turn: turn[0]), 1):
        if (key := (series.gain, series.metric)) not in prepared:
            (folder := scratch / str(len(prepared))).mkdir()
            prepared[key] = prepare(folder, round(WORK * (1 - series.gain)), series.metric)
        series.try_once(prepared[key], scratch)
        print(f"{done} of {len(turns)}: {series.row()}", file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=200, help="of unchanged code")
    parser.add_argument("--gain-trials", type=int, default=50, help="of the 10%% gain")
    parser.add_argument("--other-trials", type=int, default=10, help="of each other row")
    parser.add_argument("--quiet-machine", action="store_true", help="add no noise")
    parser.add_argument("--no-limits", action="store_true", help="exit 0 on a miss, as for a run too short to judge")
    args = parser.parse_args()
    others = args.other_trials
    counted = others if shutil.which("valgrind") else 0
    all_series = [
        Series("unchanged code", 0, args.trials, (0, 0.02)),
        Series("10% less work", 0.1, args.gain_trials, (0.8, 1)),
        Series("75% less work", 0.75, others, (1, 1)),
        Series("10% less work, with `measure.pairs=6`", 0.1, 2 * others, fixed_pairs=6),
        Series("2% less work, by instructions", 0.02, counted, (1, 1), "instructions"),
        Series("unchanged code, by instructions", 0, counted // 3, (0, 0), "instructions"),
    ]
    all_series = [series for series in all_series if series.trials]
    if noisy := not args.quiet_machine:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        multiprocessing.Process(target=make_noise, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PASSGATE_MEASUREMENT_LOCK"] = f"{scratch}/lock"
        take_turns(all_series, Path(scratch))
    if noisy and max(series.spread for series in all_series) < _LEAST_NOISE:
        sys.exit(f"Runs of one build varied by under {_LEAST_NOISE:.0%}, so the noise did not reach them.")
    print(
        "A candidate goes through `pass-perf`'s own `measure` and `remeasure` steps"
        + (", while a noise process fights for the same core in bursts." if noisy else ".")
    )
    print(
        "\n| Candidate | Runs of one build varied by | Accepted | Timed pairs | Measuring time |\n|---|--:|--:|--:|--:|"
    )
    print(*(series.row() for series in all_series), sep="\n")
    is_met = all(series.limits[0] <= series.mean("accepted") <= series.limits[1] for series in all_series)
    return int(not is_met and not args.no_limits)


if __name__ == "__main__":
    sys.exit(main())
