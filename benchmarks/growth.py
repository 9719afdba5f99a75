"""Surveys examples/pypto_kernel.py on PyPTO's own wheel at several sizes, and holds the projections to a real run.

    python -m benchmarks.growth --python PYTHON [--sizes 1000,3000,10000,30000] [--runs 3] [--no-real-run]

PYTHON has pypto, torch and sympy. The real run at 200,000 ops takes about four minutes.
"""

import argparse
import sys
from typing import Any

from benchmarks._scratch import scratch, settings
from passgate._util.resources import shipped
from passgate.analysis.timings.units import duration

SLOWEST = 5
ONCE = "{name: once, uses: [workload], steps: [{id: timings, task: time_passes}]}"


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", required=True)
    parser.add_argument("--sizes", default="1000,3000,10000,30000")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-real-run", action="store_true")
    args = parser.parse_args(argv)
    sizes = sorted(map(int, args.sizes.split(",")))
    workload = settings(
        "target=pypto",
        f"python={args.python}",
        f"workload.script={shipped('examples', 'pypto_kernel.py')}",
        "workload.args=--ops {{size}}",
        "timings.runs=1",
    )
    with scratch() as here:
        scale = settings(f"workload.size={sizes[-2]}", f"scale.sizes={args.sizes}", f"scale.runs={args.runs}")
        here.passgate("start", "pass-survey", *workload, *scale)
        facts, real = here.facts("growth"), {}
        if not args.no_real_run:
            (flow := here.folder / "once.yaml").write_text(ONCE)
            here.passgate(
                "start", flow, *workload, *settings(f"workload.size={facts['target']}", "workload.timeout=1h")
            )
            real = {row["name"]: row["max_us"] for row in here.facts("timings")["passes"]}
    print(describe(facts, real))
    return 0


def describe(facts: dict[str, Any], real: dict[str, float]) -> str:
    rows = sorted(facts["passes"], key=lambda row: -real.get(row["name"], 0))[:SLOWEST]
    lines = [
        f"`pass-survey` of `examples/pypto_kernel.py` at {', '.join(f'{size:,}' for size in facts['sizes'])} ops, with "
        f"{facts['runs']} runs at each and {facts['further_runs']} further runs. These are logged wall times.",
        facts["warning"],
        "",
        f"| Pass | Projected to {facts['target']:,} ops | Verdict | Real run |",
        "|---|--:|---|--:|",
    ]
    for row in rows:
        _, low, high = row["projected_us"] or (None, None, None)
        stated = f"{duration(low)} to {duration(high)}" if high else f"at least {duration(low)}" if low else "none"
        lines.append(f"| {row['name']} | {stated} | {row['verdict']} | {duration(real[row['name']]) if real else ''} |")
    return "\n".join(lines)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
