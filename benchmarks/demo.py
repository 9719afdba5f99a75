"""Times `passgate demo`, with a Prefect server that has never run.

python -m benchmarks.demo [--flow pass-perf]
"""

import argparse
import sys

from benchmarks._scratch import scratch
from passgate._util.durations import clock


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--flow", default="pass-perf")
    flow = parser.parse_args(argv).flow
    with scratch() as here:
        seconds = here.passgate("demo", flow, "--dir", here.folder / "demo")["seconds"]
    print(f"`passgate demo {flow}` took {clock(seconds)}, the server's first start included.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
