"""Kills runs of every built-in flow at seeded moments, and checks that each resumes as if nothing had happened.

    python -m benchmarks.kills [--kills 500] [--seed 1] [--quick]

After each kill: the journal has lost no line, its receipts are the first of an undisturbed run's, the run does not pass
early, none of the user's changes is lost and no process survives. In the end the receipts, the working tree and the
state are those of the undisturbed run. Exits 1 on a fault. `--quick` is 60 kills, none of them under Prefect.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from unittest import mock

from passgate.runner.server import embedded
from tests.hardening.campaign import Tally, fight_apart
from tests.hardening.moments import KINDS
from tests.hardening.stories import STORIES

QUICK_KILLS = 60
PREFECT_FLOW, PREFECT_SHARE = "pass-survey", 50
"""One kill in so many goes through Prefect, which takes each process seconds to import."""
_WEIGHTS = {"pass-perf": 3, "debug": 3, "precision": 2}


@contextmanager
def own_server() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="passgate-home-") as home:
        env = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
        with mock.patch.dict(os.environ, env | {"PASSGATE_HOME": home}, clear=True):
            try:
                embedded.ensure(lambda _: None)
                yield
            finally:
                embedded.stop()


def campaigns(kills: int, seed: int, with_prefect: bool) -> Iterator[tuple[str, Tally]]:
    under_prefect = kills // PREFECT_SHARE if with_prefect else 0
    turns = [flow for flow in STORIES for _ in range(_WEIGHTS.get(flow, 1))]
    for flow, count in Counter(turns[turn % len(turns)] for turn in range(kills - under_prefect)).items():
        yield flow, fight_apart(flow, count, seed)
    if under_prefect:
        with own_server():
            yield f"{PREFECT_FLOW}, under Prefect", fight_apart(PREFECT_FLOW, under_prefect, seed, prefect=True)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args(argv)

    print("| Flow | Runs | Kills | With group and watchdog | Faults |\n|---|--:|--:|--:|--:|", flush=True)
    whole = Tally()
    for name, tally in campaigns(QUICK_KILLS if args.quick else args.kills, args.seed, not args.quick):
        print(_row(name, tally), flush=True)
        whole = Tally(whole.kills + tally.kills, whole.plays + tally.plays, whole.faults + tally.faults)
    print(_row("all", whole))
    commands, kinds = Counter(name for name, _ in whole.kills), Counter(moment.kind for _, moment in whole.kills)
    print(
        f"\nSeed {args.seed}. By command: {', '.join(f'`{name}` {count}' for name, count in commands.most_common())}."
    )
    print("\n| Moment | Kills |\n|---|--:|", *(f"| {text} | {kinds[kind]} |" for kind, text in KINDS.items()), sep="\n")
    for fault in whole.faults:
        print(f"\nFault: {fault}")
    return 1 if whole.faults else 0


def _row(name: str, tally: Tally) -> str:
    families = sum(moment.family for _, moment in tally.kills)
    return f"| {name} | {tally.plays} | {len(tally.kills)} | {families} | {len(tally.faults)} |"


if __name__ == "__main__":
    sys.exit(main())
