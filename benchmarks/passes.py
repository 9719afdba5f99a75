"""Times `passgate passes` beside a loop with one regex, on generated PyPTO logs of three densities, and a real one.

    python benchmarks/passes.py [--megabytes N] [--mix NAME] [--sample LOG] [--repeats N] [--json]

Each mix is as many whole compiles as fill the size, in rotated files. Both readers run as processes, in turns, on files
that are in the page cache, and must find the totals that were written. Medians are compared. `--sample` adds a real log
file of one compile, copied until it fills the size, on whose totals the readers must agree. Exits 1 if that or the
realistic mix is under the limit in CPU time, or any is over the one for memory.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

MIXES = {"sparse": 200_000, "realistic": 10_000, "dense": 3_000}
"""The ops in one compile. Its 81 lines that matter stay the same, and the others grow with the ops."""
LEAST_RATIO = 3
MOST_BYTES = 200e6
_LINES_PER_OP = 1.5
_FILE_BYTES = 20 << 20
_PASSES = ["ExpandFunction", *(f"RewriteGraph{number}" for number in range(36)), "CodegenPreproc"]
_FUNCTION = "TENSOR_attention_loop_1_Unroll1_PATH0_hiddenfunc0_5"

LOOP = r"""
import collections, json, pathlib, re, sys
timing = re.compile(r"Runtime of pass (\S+) for program .* function (\S+) is (\d+) us")
totals = collections.Counter()
for path in sorted(pathlib.Path(sys.argv[1]).rglob("*.log")):
    with path.open(encoding="utf-8", errors="replace") as file:
        for line in file:
            if match := timing.search(line):
                totals[match[1]] += int(match[3])
print(json.dumps({"passes": [{"name": name, "total_us": us} for name, us in totals.items()]}))
"""
PASSGATE = "import sys; from passgate.cli.main import main; sys.exit(main())"

# The common kinds fill the log. The rare ones hold words and bytes that the reader looks for, as real lines do.
_COMMON = (
    "[split_reshape.cpp:412][PASS]:[SplitReshape.Tensor]:Tensor {0} has no reshape before its view op.",
    "[split_reshape.cpp:655][PASS]:[SplitReshape.Operation]:Nothing to split at op[{0}].",
    "[assign_memory_type.cpp:231][PASS]:[AssignMemoryType.Operation]:VIEW[{0}] input 0 with magic {1} takes its "
    "memory type from the producer.",
)
_RARE = (
    "[bitmap.cpp:77][PASS]:[GlobalMemoryReuse.Function]:Bit index {0} lies past the size of the map, which is {1}.",
    "[function.cpp:905][FUNCTION]:Subgraph {0} of this function keeps shape <{1}, 64>.",
)


def _line(text: str, level: str = "INFO ") -> str:
    return f"[{level}] PYPTO(18974):2026-03-04 12:00:00.000 {text}\n"


def chatter(ops: int, rng: random.Random) -> list[bytes]:
    """What each Pass says of its work. Three of them say nearly all of it."""

    def some(count: int) -> bytes:
        kinds = rng.choices([*_COMMON, *_RARE], [33, 33, 33, 0.5, 0.5], k=count)
        return "".join(_line(kind.format(rng.randrange(ops), rng.randrange(ops)), "WARN ") for kind in kinds).encode()

    return [some(round(ops * _LINES_PER_OP / 3) if index in (4, 9, 30) else 4) for index in range(len(_PASSES))]


def one_compile(ops: int, said: list[bytes], totals: Counter[str], rng: random.Random) -> Iterator[bytes]:
    manager, monitor = "[pass_manager.cpp:259][PASS]:[PassManager.Function]:", "[host.cpp:249][COMPILER_MONITOR]:"
    for size, function in enumerate((_FUNCTION, "TENSOR_main_2"), 1):
        yield _line(f"{monitor}Stashed function queue size:{size}, push function: {function} .").encode()
    for name, lines in zip(_PASSES, said, strict=True):
        us = rng.randrange(10, 50 * ops)
        totals[name] += us
        yield _line(f"{manager}Apply pass <{name}> on function: {_FUNCTION}.").encode()
        yield lines
        if name == "ExpandFunction":
            yield _line(f"{manager}Function operation size is: {ops} after expansion.").encode()
        yield _line(f"{manager}The Runtime of pass {name} for program  function {_FUNCTION} is {us} us.").encode()
    yield 2 * _line(f"{monitor}Stashed function idx:0 finish compile. ").encode()


def write_logs(folder: Path, ops: int, size: float) -> tuple[Counter[str], int, int]:
    """Returns each Pass's total, and the bytes and lines that were written."""
    rng, totals = random.Random(ops), Counter[str]()
    said = chatter(ops, rng)
    written = lines = pid = 0
    while written < size:
        pid += 1
        log = b"".join(one_compile(ops, said, totals, rng))
        written, lines = written + len(log), lines + log.count(b"\n")
        start = 0
        while start < len(log):
            end = log.find(b"\n", start + _FILE_BYTES - 1) + 1 or len(log)
            (folder / f"pypto-log-{pid}_{20260304120000000 + start // _FILE_BYTES}.log").write_bytes(log[start:end])
            start = end
    return totals, written, lines


def copy_sample(folder: Path, sample: Path, size: float) -> tuple[Counter[str], int, int]:
    """As `write_logs`. Each copy is another process's."""
    log, totals = sample.read_bytes(), Counter[str]()
    copies = -(-int(size) // len(log))
    for pid in range(1, copies + 1):
        (folder / f"pypto-log-{pid}_20260304120000000.log").write_bytes(log)
    for name, us in re.findall(rb"Runtime of pass (\S+) .* is (\d+) us", log):
        totals[name.decode()] += copies * int(us)
    return totals, copies * len(log), copies * log.count(b"\n")


def measure(argv: list[str], totals: Counter[str]) -> dict[str, float]:
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", *argv], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - began
    if status or {row["name"]: row["total_us"] for row in json.loads(output)["passes"]} != totals:
        sys.exit(f"A reader failed, or did not find the totals that were written:\n{output.decode()[:2000]}")
    return {"wall": wall, "cpu": usage.ru_utime + usage.ru_stime, "peak_bytes": usage.ru_maxrss * 1024}


def run_mix(name: str, megabytes: float, repeats: int, sample: Path | None = None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="passgate-benchmark-") as scratch:
        # Written by another process, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as writer:
            folder, size = Path(scratch), megabytes * 1e6
            if sample:
                totals, written, lines = writer.submit(copy_sample, folder, sample, size).result()
            else:
                totals, written, lines = writer.submit(write_logs, folder, MIXES[name], size).result()
        os.sync()  # or the first turn competes with the writing of a gigabyte
        readers = {"passgate": [PASSGATE, "passes", "--json", scratch], "loop": [LOOP, scratch]}
        turns = [{reader: measure(argv, totals) for reader, argv in readers.items()} for _ in range(repeats)]
    result: dict[str, Any] = {"mix": name, "bytes": written, "lines": lines}
    for clock in ("wall", "cpu"):
        ours, loop = (statistics.median(turn[reader][clock] for turn in turns) for reader in readers)
        result[clock] = {"passgate": ours, "loop": loop, "ratio": loop / ours}
    result["peak_bytes"] = max(turn["passgate"]["peak_bytes"] for turn in turns)
    fast = name not in ("realistic", "sample") or result["cpu"]["ratio"] >= LEAST_RATIO
    return result | {"ok": fast and result["peak_bytes"] < MOST_BYTES}


def as_markdown(results: list[dict[str, Any]], megabytes: float, repeats: int) -> str:
    lines = [
        f"`passgate passes` on {megabytes:,.0f} MB of PyPTO logs, beside a loop with one regex. "
        f"Medians of {repeats}.\n",
        "| Log | CPU time | The loop's | Times as fast | Peak memory |",
        "|---|--:|--:|--:|--:|",
    ]
    for result in results:
        times = "{passgate:.2f} s | {loop:.2f} s | {ratio:.1f}".format(**result["cpu"])
        missed = "" if result["ok"] else ", **missed**"
        log = f"generated, {MIXES[result['mix']]:,} ops" if result["mix"] in MIXES else "real, repeated"
        lines.append(f"| {log}{missed} | {times} | {result['peak_bytes'] / 1e6:.0f} MB |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--mix", choices=MIXES, action="append")
    parser.add_argument("--sample", type=Path, metavar="LOG")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--no-limits", action="store_true", help="exit 0 on a miss, as for a run too short to judge")
    args = parser.parse_args()
    results = [run_mix(name, args.megabytes, args.repeats) for name in args.mix or MIXES]
    results += [run_mix("sample", args.megabytes, args.repeats, args.sample)] if args.sample else []
    print(json.dumps(results, indent=2) if args.json else as_markdown(results, args.megabytes, args.repeats))
    return 0 if args.no_limits or all(result["ok"] for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
