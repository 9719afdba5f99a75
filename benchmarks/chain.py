"""Times passgate beside DVC on the same chain of 20 steps, each of which copies the file of the one before.

    python benchmarks/chain.py [--dvc PATH] [--repeats N] [--json]

The commands take turns, in a new order each time round, and the medians are compared. Exits 1 if a wall-time ratio is
over its limit. CPU time is that of the command and its children; the Prefect server's share is shown on its own.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

STEPS = 20
OTHER_FILES = 200
LIMITS = {
    "status": ("dvc status", 1 / 6),
    "refusal": ("dvc status", 1 / 6),
    "no-op run": ("dvc status", 1 / 6),
    "whole chain": ("dvc repro", 2),
}
_IN_WORDS = {
    "status": "`status`",
    "refusal": "a refusal",
    "no-op run": "`run` with nothing to do",
    "whole chain": "the whole chain, with the server up",
}
_SERVER_SETTLES_SECONDS = 4  # it records tasks after the command has ended, which must not slow the next one

Timing = tuple[float, float]
"""Wall and CPU seconds."""


def environment(scratch: Path) -> dict[str, str]:
    # Both tools get to keep their bytecode, as they would once installed.
    left_out = ("PREFECT_", "GIT_", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if not name.startswith(left_out)} | {
        "PASSGATE_HOME": str(scratch / "home"),
        "DVC_NO_ANALYTICS": "1",
        "DVC_SITE_CACHE_DIR": str(scratch / "dvc-site"),
        "DVC_GLOBAL_CONFIG_DIR": str(scratch / "dvc-config"),
        "CI": "1",  # DVC's switch for its update check
        "GIT_CONFIG_GLOBAL": os.devnull,
    }


def chain() -> str:
    """JSON, which is YAML too."""
    sources = ["seed.txt", *(f"$PASSGATE_STEP_S{number}/out" for number in range(STEPS - 1))]
    steps = [
        {"id": f"s{number}", "run": f'cp "{source}" "$PASSGATE_OUT/out"', "outputs": ["out"]}
        for number, source in enumerate(sources)
    ]
    return json.dumps({"steps": steps})


def dvc_chain() -> str:
    sources = ["seed.txt", *(f"out{number}" for number in range(STEPS - 1))]
    stages = {
        f"s{number}": {"cmd": f"cp {source} out{number}", "deps": [source], "outs": [f"out{number}"]}
        for number, source in enumerate(sources)
    }
    return json.dumps({"stages": stages})


class Repository:
    def __init__(self, root: Path, tool: list[str], env: dict[str, str], files: dict[str, str]) -> None:
        self.root, self._tool, self._env = root, tool, env
        root.mkdir()
        for name, text in (files | {f"file{number}.c": f"int f{number};\n" for number in range(OTHER_FILES)}).items():
            (root / name).write_text(text)
        self.change()
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost"]
        for args in (["init"], ["add", "-A"], ["commit", "-m", "chain"]):
            subprocess.run([*git, *args], cwd=root, env=env, check=True, capture_output=True)

    def change(self) -> None:
        """New content, so that no cache can stand in for a step."""
        (self.root / "seed.txt").write_text(os.urandom(8).hex())

    def time(self, *args: str, code: int = 0, says: str = "") -> Timing:
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run([*self._tool, *args], cwd=self.root, env=self._env, capture_output=True, text=True)
        wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        if done.returncode != code or says not in done.stdout:
            sys.exit(f"{' '.join(done.args)} went wrong, with exit code {done.returncode}:\n{done.stdout}{done.stderr}")
        return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def server_cpu(self) -> float:
        status = subprocess.check_output([*self._tool, "server", "status", "--json"], env=self._env)
        fields = Path(f"/proc/{json.loads(status)['pid']}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(scratch: Path, dvc: str, repeats: int) -> tuple[dict[str, list[Timing]], list[float]]:
    """Each command's timings, and the server's CPU seconds for each whole chain."""
    env, passgate = environment(scratch), [sys.executable, "-m", "passgate"]
    ours = Repository(scratch / "ours", passgate, env, {"chain.yaml": chain()})
    stale = Repository(scratch / "stale", passgate, env, {"chain.yaml": chain()})
    theirs = Repository(scratch / "theirs", [dvc], env, {"dvc.yaml": dvc_chain()})
    server: list[float] = []

    def whole_chain() -> Timing:
        ours.change()
        before = ours.server_cpu()
        timing = ours.time("start", "chain.yaml", says="done")
        time.sleep(_SERVER_SETTLES_SECONDS)
        server.append(ours.server_cpu() - before)
        return timing

    def repro() -> Timing:
        theirs.change()
        return theirs.time("repro", says=f"Running stage 's{STEPS - 1}'")

    commands: dict[str, Callable[[], Timing]] = {
        "whole chain": whole_chain,
        "dvc repro": repro,
        "dvc status": lambda: theirs.time("status", says="up to date"),
        "status": lambda: ours.time("status", says="done"),
        "no-op run": lambda: ours.time("run", says="done"),
        "refusal": lambda: stale.time("run", "--step", f"s{STEPS - 1}", code=3, says="seed.txt"),
    }
    timings = defaultdict(list)
    try:
        theirs.time("init")
        # The refusal is the dear kind: a whole chain of evidence, made stale by a change that must be named.
        (stale.root / "chain.yaml").write_text(chain().removesuffix("]}") + ', {"id": "sign", "await": "note"}]}')
        stale.time("start", "chain.yaml", code=4)
        stale.change()
        for command in commands.values():  # a warm-up
            command()
        order = random.Random(0)
        for _ in range(repeats):
            for name in order.sample(list(commands), len(commands)):
                timings[name].append(commands[name]())
    finally:
        ours.time("server", "stop")
    return timings, server[1:]


def summarise(timings: dict[str, list[Timing]]) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for name in ("dvc status", "dvc repro", *LIMITS):
        wall, cpu = map(statistics.median, zip(*timings[name], strict=True))
        rows[name] = {"wall": wall, "cpu": cpu}
    for name, (peer, limit) in LIMITS.items():
        row = rows[name]
        row |= {"of": peer, "limit": limit, **{f"{key}_ratio": row[key] / rows[peer][key] for key in ("wall", "cpu")}}
        row["holds"] = row["wall_ratio"] <= limit
    return rows


def as_markdown(rows: dict[str, dict[str, Any]]) -> str:
    lines = ["| | Wall time | Beside | Ratio | Limit |", "|---|--:|---|--:|--:|"]
    for name, (peer, limit) in LIMITS.items():
        row = rows[name]
        ratio = f"{row['wall_ratio']:.3g}" + ("" if row["holds"] else ", **missed**")
        beside = f"`{peer}`, {rows[peer]['wall']:.3g} s"
        lines.append(f"| {_IN_WORDS[name]} | {row['wall']:.3g} s | {beside} | {ratio} | {limit:.3g} |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dvc", default="dvc", metavar="PATH", help="default: the one on PATH")
    parser.add_argument("--repeats", type=int, default=7, metavar="N")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--no-limits", action="store_true", help="exit 0 on a miss, as for a run too short to judge")
    args = parser.parse_args()
    if not (dvc := shutil.which(args.dvc)):
        parser.error(f"{args.dvc} is not found. Install DVC in an environment of its own, and name it with --dvc.")
    if args.repeats < 1:
        parser.error("--repeats must be at least 1.")
    with tempfile.TemporaryDirectory(prefix="passgate-chain-") as scratch:
        timings, server = measure(Path(scratch), str(Path(dvc).absolute()), args.repeats)
    rows, server_cpu, load = summarise(timings), statistics.median(server), os.getloadavg()[0]
    if args.json:
        print(json.dumps({"commands": rows, "server_cpu": server_cpu, "repeats": args.repeats, "load": load}, indent=2))
    else:
        print(f"A chain of {STEPS} trivial steps in both tools, in turns. Medians of {args.repeats}.\n")
        print(as_markdown(rows))
        print(f"\nThe Prefect server spends a further {server_cpu:.1f} s of CPU on each chain.")
    return 0 if args.no_limits or all(rows[name]["holds"] for name in LIMITS) else 1


if __name__ == "__main__":
    sys.exit(main())
