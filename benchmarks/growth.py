"""Surveys examples/pypto_kernel.py on PyPTO's own wheel at several sizes, and projects AssignMemoryType.

    python -m benchmarks.growth --python PYTHON [--sizes 1000,3000,10000,30000] [--runs 3]

PYTHON has pypto, torch and sympy.
"""

import argparse
import sys

from benchmarks._scratch import scratch, settings
from passgate._util.resources import shipped
from passgate.analysis.timings.units import duration

PASS = "AssignMemoryType"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", required=True)
    parser.add_argument("--sizes", default="1000,3000,10000,30000")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args(argv)
    sizes = sorted(map(int, args.sizes.split(",")))
    chosen = settings(
        "target=pypto",
        f"python={args.python}",
        f"pass={PASS}",
        f"workload.script={shipped('examples', 'pypto_kernel.py')}",
        "workload.args=--ops {{size}}",
        f"workload.size={sizes[-2]}",
        f"scale.sizes={args.sizes}",
        f"scale.runs={args.runs}",
        "timings.runs=1",
    )
    with scratch() as here:
        here.passgate("start", "pass-survey", *chosen)
        facts = here.facts("growth")
    row = next(row for row in facts["passes"] if row["name"] == PASS)
    if not (row["exponent"] and row["projected_us"]):
        sys.exit(f"{PASS} is too quick at these sizes to be fitted. Use larger ones.")
    exponent, projected = row["exponent"], list(map(duration, row["projected_us"]))
    print(
        f"`pass-survey` of `examples/pypto_kernel.py` at {', '.join(f'{size:,}' for size in sizes)} ops. "
        f"Runs at each size: {args.runs}.\n"
        f"{PASS}'s exponent was {exponent[0]:.2f} (90% interval {exponent[1]:.2f} to {exponent[2]:.2f}) over all "
        f"sizes, and {row['near_exponent'][0]:.2f} over the last {len(row['near_sizes'])}.\n"
        f"It takes {duration(row['largest_us'])} at {row['largest']:,} ops, and is projected to take {projected[0]} "
        f"({projected[1]} to {projected[2]}) at {facts['target']:,},\n"
        f"against a target of {duration(facts['allowed_us'])}. These are logged wall times."
    )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
