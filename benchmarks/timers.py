"""What the function timer costs, and how near its time is to the program's own.

    python -m benchmarks.timers [--calls N] [--repeats N]

Each program calls one small function in a loop, and prints the CPU time of that loop. It runs with no timer, with the
function timed, and with its whole class timed, which makes the calls nested.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.analysis.timers.function import FunctionTimer

_CPP = """
#include <cstdio>
#include <cstdlib>
#include <ctime>
struct Fold {
    __attribute__((noinline)) static long step(long x) {
        for (int n = 0; n < 100; n++) x = x * x + n;
        return x;
    }
    __attribute__((noinline)) static long run(long calls) {
        long x = 0;
        while (calls--) x = step(x);
        return x;
    }
};
int main(int, char **words) {
    clock_t began = clock();
    volatile long x = Fold::run(atol(words[1]));
    printf("%f", double(clock() - began) / CLOCKS_PER_SEC);
}
"""
_PYTHON = """
import sys, time
class Fold:
    def step(self, x):
        for n in range(20):
            x = (x + n) % 1000
        return x
    def run(self, calls):
        x = 0
        for _ in range(calls):
            x = self.step(x)
began = time.process_time()
Fold().run(int(sys.argv[1]))
print(time.process_time() - began)
"""


def once(argv: list[str], timer: FunctionTimer | None) -> tuple[float, float]:
    """The loop's CPU time by the program, and by the timer."""
    if not timer:
        return float(subprocess.check_output(argv)), 0
    with timer.attached(os.environ) as reading:
        seconds = float(subprocess.check_output(argv, env=os.environ | reading.env))
    return seconds, (timer.timings(reading, "Fold", ended=True).executions[0].cpu_us or 0) / 1e6


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args(argv)
    print("| | A call, untimed | Added to an outermost call | Reported for it | Added to a nested call |")
    print("|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "fold.py").write_text(_PYTHON)
        subprocess.run(["c++", "-O2", "-xc++", "-", "-o", folder / "fold"], input=_CPP, text=True, check=True)
        timers = [None, *(FunctionTimer(name, folder, [folder / "fold"]) for name in ("step", "Fold"))]
        for language, words in (("C++", [f"{folder}/fold"]), ("Python", [sys.executable, f"{folder}/fold.py"])):
            runs = [[once([*words, str(args.calls)], timer) for timer in timers] for _ in range(args.repeats)]
            plain, outer, nested = (min(run[index][0] for run in runs) for index in range(3))
            figures = plain, outer - plain, min(run[1][1] for run in runs), nested - plain
            print(f"| {language} | " + " | ".join(f"{1e9 * each / args.calls:,.0f} ns" for each in figures) + " |")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
