"""Time `passgate compare` beside `msprobe compare`, and measure its peak memory as the dumps grow.

Usage: python benchmarks/compare.py --msprobe-python PYTHON [--folder DIR]

PYTHON has torch and mindstudio-probe. The dumps take 5 GiB of disk, and are deleted at the end. They are read from
the page cache by both tools. Exits 1 if a target is missed.
"""

import argparse
import contextlib
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MIB, GIB = 1 << 20, 1 << 30
SPEED_UP, MEMORY_MB = 4, 400
SIDES = ("golden", "actual")

# Runs in msprobe's Python, so that the files are torch's own. Each side of a pair is a rounding of the same numbers.
MAKE = """
import json, sys, torch
torch.manual_seed(0)
statistics = []
for elements, golden, actual in json.load(sys.stdin):
    values = torch.randn(elements)
    for path in (golden, actual):
        torch.save(values, path)
        found = dict(Max=values.max(), Min=values.min(), Mean=values.mean(), Norm=values.norm())
        statistics.append({name: value.item() for name, value in found.items()})
        values.mul_(3).div_(3)
print(json.dumps(statistics))
"""


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float


def process_folder(root):
    return root / "step0" / "proc1"


def tensor_file(root, operator, part):
    return process_folder(root) / "dump_tensor_data" / f"Module.layers.{operator}.Block.forward.0.{part}.0.pt"


def write_index(root, items):
    """msprobe's three JSON files. `items` maps (operator, "input" or "output") to a tensor's entry."""
    data = {}
    for (operator, part), item in items.items():
        entry = data.setdefault(f"Module.layers.{operator}.Block.forward.0", {"input_args": [], "input_kwargs": {}})
        entry["input_args" if part == "input" else "output"] = [
            item | {"data_name": tensor_file(root, operator, part).name}
        ]
    folder = process_folder(root)
    head = {"task": "tensor", "level": "L0", "framework": "pytorch", "dump_data_dir": str(folder / "dump_tensor_data")}
    (folder / "dump.json").write_text(json.dumps(head | {"data": data}))
    (folder / "construct.json").write_text(json.dumps(dict.fromkeys(data)))
    (folder / "stack.json").write_text(json.dumps({"0": [list(data), ["File model.py, line 1, in forward, \n y"]]}))


def make(python, case, sizes):
    """Both sides of a case, with `sizes[operator, part]` elements in each tensor. Returns each side's entries."""
    for side in SIDES:
        tensor_file(case / side, 0, "input").parent.mkdir(parents=True)
    jobs = [[size, *(str(tensor_file(case / side, *place)) for side in SIDES)] for place, size in sizes.items()]
    made = subprocess.run([python, "-c", MAKE], input=json.dumps(jobs), stdout=subprocess.PIPE, text=True, check=True)
    statistics, entries = json.loads(made.stdout), {}
    common = {"type": "torch.Tensor", "dtype": "torch.float32", "requires_grad": False}
    for at, side in enumerate(SIDES):
        pairs = zip(sizes.items(), statistics[at::2], strict=True)
        entries[side] = {place: common | {"shape": [size]} | found for (place, size), found in pairs}
        write_index(case / side, entries[side])
    return entries


def repeat(source, entries, case, times):
    for side, items in entries.items():
        tensor_file(case / side, 0, "input").parent.mkdir(parents=True)
        repeated = {}
        for turn in range(times):
            for (operator, part), item in items.items():
                place = (turn * len(items) // 2 + operator, part)
                os.link(tensor_file(source / side, operator, part), tensor_file(case / side, *place))
                repeated[place] = item
        write_index(case / side, repeated)


def resident(pid):
    """Bytes in memory, of a process and its descendants."""
    own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    children = [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return own + sum(map(resident, children))


def measure(command, output):
    """Memory is the larger of the kernel's peak for one process and the sampled sum over all the processes."""
    start, together = time.monotonic(), 0
    with output.open("w") as sink:
        child = subprocess.Popen(list(map(str, command)), stdout=sink, cwd=output.parent)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        with contextlib.suppress(OSError):
            together = max(together, resident(child.pid))
        time.sleep(0.05)
    _, status, usage = ended
    if status:
        sys.exit(f"{command[0]} failed:\n{output.read_text()[:3000]}")
    return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, max(together, usage.ru_maxrss * 1024) / 1e6)


def passgate(case):
    output = case / "passgate.json"
    cost = measure([sys.executable, "-m", "passgate", "compare", *(case / side for side in SIDES), "--json"], output)
    if (verdict := json.loads(output.read_text())["verdict"]) != "pass":
        sys.exit(f"passgate's verdict on {case.name} is {verdict}")
    return cost


def msprobe(python, case, pairs):
    golden, actual = (process_folder(case / side) / "dump.json" for side in SIDES)
    program = Path(python).with_name("msprobe")
    cost = measure([program, "compare", "-tp", actual, "-gp", golden, "-o", case / "result"], case / "msprobe.log")
    # It exits 0 whatever happens, and a run that compared nothing must not be timed.
    tables = [path.read_text(encoding="utf-8-sig").splitlines() for path in (case / "result").glob("*.csv")]
    compared = sum(row["Cosine"].startswith(("1", "0.9")) for table in tables for row in csv.DictReader(table))
    if compared != pairs:
        sys.exit(f"msprobe compared {compared} of {pairs} pairs:\n{(case / 'msprobe.log').read_text()[-3000:]}")
    return cost


def show(label, cost):
    print(f"| {label} | {cost.wall:.1f} s | {cost.cpu:.1f} s | {cost.megabytes:,.0f} MB |", flush=True)
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--msprobe-python", required=True, type=lambda text: Path(text).absolute())
    parser.add_argument("--folder", type=Path, help="where to put the dumps (the temporary folder)")
    parser.add_argument("--mebibytes", type=int, default=1024, help="of both dumps together, in the first case")
    parser.add_argument("--no-limits", action="store_true", help="exit 0 on a miss, as for a run too short to judge")
    args = parser.parse_args()
    python, size = args.msprobe_python, args.mebibytes * MIB
    print("One run each, start-up included. msprobe's memory is summed over its processes.\n")
    print("| | Wall time | CPU time | Peak memory |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(prefix="compare-", dir=args.folder) as name:
        base, tenfold, single = (Path(name, case).absolute() for case in ("base", "tenfold", "single"))
        sizes = {(operator, part): size // 64 // 4 for operator in range(16) for part in ("input", "output")}
        entries = make(python, base, sizes)
        ours = [show(f"`passgate compare`, {size / GIB:g} GiB", passgate(base))]
        theirs = show(f"`msprobe compare`, {size / GIB:g} GiB", msprobe(python, base, len(sizes)))
        repeat(base, entries, tenfold, 10)
        ours.append(show(f"`passgate compare`, {10 * size / GIB:g} GiB", passgate(tenfold)))
        make(python, single, {(0, "input"): 1024, (0, "output"): 2 * size // 4})
        ours.append(show(f"`passgate compare`, one {2 * size / GIB:g} GiB tensor", passgate(single)))
    wall, cpu, peak = theirs.wall / ours[0].wall, theirs.cpu / ours[0].cpu, max(cost.megabytes for cost in ours)
    print(f"\nThat is {wall:.1f} times as fast by the clock and {cpu:.1f} by CPU time, against a target of {SPEED_UP}.")
    print(f"The limit for memory is {MEMORY_MB} MB.")
    return int(not args.no_limits and (min(wall, cpu) < SPEED_UP or peak >= MEMORY_MB))


if __name__ == "__main__":
    sys.exit(main())
