"""Times `passgate flamegraph --pass` on generated `perf script` text of up to a million samples.

    python benchmarks/folding.py [--samples 100000 300000 1000000] [--json]

"typical" draws from 20,000 stacks, a few of them hot, a third outside the Pass. In "distinct" nearly every stack is new
and all are inside the Pass. The text goes through a temporary file: about 3 GB for a million samples. Exits 1 if memory
or the SVG is over its limit, or if CPU time per sample grows with the count.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate.engine.process.children import run_process

PASS = "AssignMemory"
MOST_BYTES = 500e6
MOST_SVG_BYTES = 2e6
MOST_GROWTH = 1.5

_OUTER = ["clone3", "start_thread", "cc::Host::CompileThread", "cc::Host::Compile", "cc::PassManager::RunPass"]
_KINDS = ["Operation", "Tensor", "Function", "Block", "Edge", "Buffer", "Tile", "Scope", "Value", "Region"]
_VERBS = ["Find", "Sort", "Visit", "Merge", "Insert", "Check", "Update", "Collect"]
_OWN = [f"cc::graph::{kind}Table::{verb}{other}s" for kind in _KINDS for verb in _VERBS for other in _KINDS[:5]]
_LIBRARY = [
    f"std::_Rb_tree<cc::{kind}*, cc::{kind}*, std::_Identity<cc::{kind}*>, std::less<cc::{kind}*>, "
    f"std::allocator<cc::{kind}*> >::{method}"
    for kind in _KINDS
    for method in ("find", "_M_insert_unique", "_M_erase", "_M_copy<false>")
]
_LEAVES = ["malloc", "_int_free", "__memmove_avx_unaligned_erms"]


def frame_lines(name: str, chance: random.Random) -> list[str]:
    """A function as perf prints it, at a few addresses."""
    module = "/opt/cc/lib/libcc.so" if "::" in name else "/usr/lib/x86_64-linux-gnu/libc.so.6"
    start = chance.randrange(1 << 22)
    return [f"\t{start + offset:16x} {name}+{offset:#x} ({module})\n" for offset in range(16, 400, 24)]


def stacks(kind: str, chance: random.Random) -> Iterator[list[str]]:
    """Function names, root first: 17 to 33 deep."""

    def one(pass_name: str) -> list[str]:
        own = [_OWN[int(len(_OWN) * chance.random() ** 4)] for _ in range(chance.randint(8, 20))]
        below = [*chance.choices(_LIBRARY, k=chance.randint(1, 5)), chance.choice(_LEAVES)]
        return [*_OUTER, "cc::Pass::Run", f"cc::{pass_name}::RunOnFunction", *own, *below]

    while kind == "distinct":
        yield one(PASS)
    pool = [one(chance.choice([PASS, PASS, "SplitReshape"])) for _ in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(pool) + 1)))
    while True:
        yield from chance.choices(pool, cum_weights=weights, k=1000)


def append(path: Path, source: Iterator[list[str]], numbers: range, lines: dict[str, list[str]]) -> None:
    with path.open("a") as file:
        for number, stack in zip(numbers, source, strict=False):
            header = f"python3 4242 {1000 + number / 999:12.6f}:    1001001 cpu-clock: \n"
            file.write("".join([header, *(lines[name][number % 16] for name in reversed(stack)), "\n"]))


def measure(kind: str, counts: list[int], scratch: Path) -> Iterator[dict[str, Any]]:
    chance = random.Random(1)
    entries = ["cc::Pass::Run", *(f"cc::{name}::RunOnFunction" for name in (PASS, "SplitReshape"))]
    lines = {name: frame_lines(name, chance) for name in (*_OUTER, *entries, *_OWN, *_LIBRARY, *_LEAVES)}
    text, picture, source = scratch / f"{kind}.txt", scratch / f"{kind}.svg", stacks(kind, chance)
    for written, count in itertools.pairwise([0, *counts]):
        append(text, source, range(written, count), lines)
        log = scratch / f"{kind}-{count}.json"
        command = [sys.executable, "-m", "passgate", "flamegraph", str(text), "--pass", PASS, "-o", str(picture)]
        outcome = run_process([*command, "--json"], cwd=scratch, env=os.environ, log=log)
        if not outcome.ok:
            sys.exit(f"passgate {outcome.describe()}: {log.read_text()}")
        yield {
            "stacks": kind,
            "samples": count,
            "in_pass": json.loads(log.read_text())["samples"],
            "text_bytes": text.stat().st_size,
            "seconds": outcome.seconds,
            "cpu_seconds": outcome.cpu_seconds,
            "peak_bytes": outcome.peak_bytes,
            "svg_bytes": picture.stat().st_size,
        }
    text.unlink()


def misses(rows: list[dict[str, Any]]) -> Iterator[str]:
    for row in rows:
        first = next(other for other in rows if other["stacks"] == row["stacks"])
        growth = (row["cpu_seconds"] / row["samples"]) / (first["cpu_seconds"] / first["samples"])
        for what, value, most in (
            ("peak memory", row["peak_bytes"], MOST_BYTES),
            ("the SVG's size", row["svg_bytes"], MOST_SVG_BYTES),
            ("growth in time per sample", growth, MOST_GROWTH),
        ):
            if value > most:
                yield f"{row['stacks']}, {row['samples']:,} samples: {what} is {value:.3g}, over {most:.3g}"


def as_markdown(rows: list[dict[str, Any]], counts: list[int]) -> str:
    lines = [
        "`passgate flamegraph --pass` on `perf script` text with 17 to 33 frames a stack. "
        f"{counts[-1]:,} samples are {max(row['text_bytes'] for row in rows) / 1e6:,.0f} MB.\n",
        f"| Stacks | CPU time for {'; '.join(f'{count:,}' for count in counts)} | Peak memory | SVG |",
        "|---|---|---|--:|",
    ]
    for kind, words in (("typical", "typical"), ("distinct", "nearly all distinct")):
        own = [row for row in rows if row["stacks"] == kind]
        times = ", ".join(f"{row['cpu_seconds']:.1f}" for row in own)
        peaks = ", ".join(f"{row['peak_bytes'] / 1e6:.0f}" for row in own)
        lines.append(f"| {words} | {times} s | {peaks} MB | {own[-1]['svg_bytes'] / 1e3:,.0f} kB |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=int, nargs="+", default=[100_000, 300_000, 1_000_000])
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--no-limits", action="store_true", help="exit 0 on a miss, as for a run too short to judge")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="passgate-folding-") as scratch:
        counts = sorted(set(args.samples))
        rows = [row for kind in ("typical", "distinct") for row in measure(kind, counts, Path(scratch))]
    missed = list(misses(rows))
    text = "\n\n".join([as_markdown(rows, counts), *(f"**Missed:** {miss}." for miss in missed)])
    print(json.dumps({"rows": rows, "misses": missed}, indent=2) if args.json else text)
    return 1 if missed and not args.no_limits else 0


if __name__ == "__main__":
    sys.exit(main())
