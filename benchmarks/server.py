"""The CPU time that Prefect costs: its embedded server, and its import in a command.

python -m benchmarks.server [--idle 60]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks._scratch import Scratch, scratch

STEPS = 20
_SETTLES_SECONDS = 5  # it records steps after the command has ended
_IMPORT = "from prefect import flow, task"


def server_cpu(here: Scratch) -> float:
    fields = Path(f"/proc/{here.passgate('server')['pid']}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def command_cpu(here: Scratch, *arguments: str, **env: str) -> float:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    subprocess.run([sys.executable, *arguments], cwd=here.root, env=here.env | env, check=True, stdout=sys.stderr)
    return spent() - before


def take_steps(here: Scratch, count: int) -> tuple[float, float]:
    """The command's CPU time, and all that the server has spent by the time that it has recorded them."""
    flow = here.folder / "flow.yaml"
    flow.write_text(json.dumps({"steps": [{"id": f"s{number}", "run": ["true"]} for number in range(count)]}))
    own = command_cpu(here, "-m", "passgate", "start", str(flow))
    time.sleep(_SETTLES_SECONDS)
    return own, server_cpu(here)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--idle", type=float, default=60, metavar="SECONDS")
    args = parser.parse_args(argv)
    with scratch() as here:
        # Installers differ on whether they compile, so there is one new bytecode cache, and runs to fill it.
        here.env |= {"PYTHONPYCACHEPREFIX": str(here.folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
        here.env["PREFECT_HOME"] = str(here.folder / "prefect")
        uncompiled, compiled = (command_cpu(here, "-c", _IMPORT, DO_NOT_TRACK="1") for _ in range(2))
        take_steps(here, 1)
        here.passgate("server", "stop")
        here.env["PASSGATE_HOME"] += "-new"
        _, first = take_steps(here, 1)
        here.passgate("server", "stop")
        _, later = take_steps(here, 1)
        own, recorded = take_steps(here, STEPS)
        began = time.monotonic()
        time.sleep(args.idle)
        idle = (server_cpu(here) - recorded) / (time.monotonic() - began)
    rows = {
        "the server's first start, which makes the database, and one step": f"{first:.1f} s",
        "a later start, and one step": f"{later:.1f} s",
        "the idle server": f"{idle:.0%} of a core",
        "recording a step, in the server": f"{(recorded - later) / STEPS:.2f} s",
        f"`passgate start` with {STEPS} empty steps": f"{own:.1f} s",
        "importing Prefect": f"{compiled:.1f} s",
        "the same, with no compiled bytecode": f"{uncompiled:.1f} s",
    }
    print(f"CPU time with Prefect {version('prefect')}, one run each.\n\n| What | CPU |\n|---|--:|")
    print("\n".join(f"| {what} | {cost} |" for what, cost in rows.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
