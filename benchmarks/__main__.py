"""Reproduces the figures in the docs, and prints each section of docs/reference/benchmarks.md as Markdown.

    scripts/benchmark --list
    scripts/benchmark [--quick] NAME... | all

The peers that a benchmark needs are set up on first use. Exits 1 if a benchmark fails or misses its limit.
"""

from __future__ import annotations

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from benchmarks._peers import NO_TELEMETRY, Peers, SetupError
from passgate._util.columns import table
from passgate._util.durations import clock
from passgate.cli.output import say
from passgate.errors import near_miss

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Benchmark:
    module: str
    title: str
    quick: str
    """The arguments of its short form."""
    peers: Callable[[Peers], list[str]] = lambda _: []
    """The arguments that name its peers."""


BENCHMARKS = {
    "chain": Benchmark(
        "chain",
        "The engine, beside DVC",
        "--repeats 1 --no-limits",
        lambda peers: ["--dvc", peers.program("dvc", "dvc")],
    ),
    "status": Benchmark("status", "Status in a large repository", "--quick"),
    "kills": Benchmark("kills", "Killed runs", "--quick"),
    "prefect": Benchmark("server", "Prefect's costs", "--idle 3"),
    "demo": Benchmark("demo", "The demo", "--flow precision"),
    "false-accepts": Benchmark(
        "false_accepts", "False accepts", "--trials 2 --gain-trials 1 --other-trials 0 --no-limits"
    ),
    "risk": Benchmark("risk", "The stated risk", "--trials 10"),
    "history": Benchmark("marks", "False marks in `history`", "--series 50"),
    "passes": Benchmark("passes", "Reading logs", "--megabytes 50 --repeats 1 --no-limits"),
    "timers": Benchmark("timers", "The function timer", "--calls 20000 --repeats 1"),
    "folding": Benchmark("folding", "Folding samples", "--samples 3000 10000 --no-limits"),
    "lines": Benchmark("lines", "Hot lines", "--megabytes 10"),
    "growth": Benchmark(
        "growth",
        "Growth in PyPTO 0.2.0",
        "--sizes 1000,2000,4000 --runs 2 --no-real-run",
        lambda peers: ["--python", peers.program("pypto")],
    ),
    "spirv-opt": Benchmark(
        "spirv_opt", "A real job: spirv-opt", "--no-build", lambda peers: ["--source", peers.spirv_source()]
    ),
    "planted": Benchmark(
        "planted",
        "Planted edits",
        "--compiler minigraph --only wrong-[a-c]* --no-limits",
        lambda peers: ["--spirv-source", peers.spirv_source()],
    ),
    "compare": Benchmark(
        "compare",
        "Comparing tensors, beside msprobe 26.2.0",
        "--mebibytes 32 --no-limits",
        lambda peers: ["--msprobe-python", peers.program("msprobe")],
    ),
    "precision": Benchmark(
        "precision",
        "Verdicts on real models, beside msprobe 26.2.0",
        "--only dev/vit/* --no-limits",
        lambda peers: ["--msprobe-python", peers.program("models"), "--keep", peers.folder("precision-dumps")],
    ),
    "audit": Benchmark(
        "audit",
        "Auditing models, beside onnx-tool 1.0.1",
        "--rounds 1 --layers 1 --no-limits",
        lambda peers: ["--onnx-tool-python", peers.program("onnx-tool"), "--minilm", peers.minilm()],
    ),
    "cure": Benchmark(
        "cure",
        "The nodes to keep in fp32",
        "--only t5-small",
        lambda peers: ["--python", peers.program("export"), "--folder", peers.folder("onnx-exports")],
    ),
    "node-cases": Benchmark("node_cases", "Shapes in onnx's node tests", "--every 20"),
    "searches": Benchmark("searches", "Bisection and pollution", "--every 50"),
}


def machine() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.M)
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}, {system}, Python {platform.python_version()}"


def run(name: str, quick: bool, peers: Peers) -> bool:
    benchmark = BENCHMARKS[name]
    command = [sys.executable, "-m", f"benchmarks.{benchmark.module}", *benchmark.peers(peers)]
    command += benchmark.quick.split() if quick else []
    # A server of the user's is neither the one to time, nor one to fill with these runs.
    env = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")} | NO_TELEMETRY
    say(f"Running {name}")
    before, began = os.getloadavg()[0], time.monotonic()
    done = subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True)
    took, after = clock(time.monotonic() - began), os.getloadavg()[0]
    body = re.sub(r"\A#.*\n", "", done.stdout).strip()
    print(f"## {benchmark.title}\n\n{body}\n")
    print(f"`scripts/benchmark {'--quick ' * quick}{name}` took {took}, at load {before:.1f} and then {after:.1f}.")
    print(f"The machine: {machine()}.")
    if quick:
        print("This is the short form: its figures are not for the docs, and the limits are not meant for it.")
    if done.returncode:
        print(f"\n**It failed, or missed a limit** (exit code {done.returncode}).")
    print(flush=True)
    return not done.returncode


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "scripts/benchmark", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--quick", action="store_true", help="a short form, which only shows that it works")
    cache = platformdirs.user_cache_path("passgate") / "benchmarks"
    parser.add_argument(
        "--cache", type=Path, default=cache, metavar="FOLDER", help="for the peers; default: %(default)s"
    )
    args = parser.parse_intermixed_args(argv)
    for name in set(args.names) - {"all", *BENCHMARKS}:
        parser.error(f"there is no benchmark '{name}'.{near_miss(name, BENCHMARKS)} See --list.")
    if args.list or not args.names:
        print(table([(name, benchmark.title) for name, benchmark in BENCHMARKS.items()]))
        return 0
    failed = []
    for name in BENCHMARKS if "all" in args.names else dict.fromkeys(args.names):
        try:
            failed += [] if run(name, args.quick, Peers(args.cache)) else [name]
        except (SetupError, OSError) as error:
            say(f"{name} cannot run: {error}")
            failed.append(name)
    if failed:
        say(f"Failed, or missed a limit: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
