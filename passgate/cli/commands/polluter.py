"""Find the fewest earlier tests that make a test fail: passgate polluter TEST -- PYTEST_ARGS"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from passgate.analysis.pollution.model import Pollution
from passgate.analysis.pollution.search import MOST_RUNS
from passgate.cli.common import typed
from passgate.cli.output import say
from passgate.cli.verdicts import conclude
from passgate.engine.context import step_environment
from passgate.engine.definition import Param
from passgate.engine.process.children import Outcome, run_process
from passgate.errors import Exit
from passgate.searches.pollution import PolluterSearch, Question


def configure(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, typed(Param("int", min=1))
    add("test", metavar="TEST", help="the id of the test that passes alone and fails after others")
    add("args", nargs="*", metavar="ARG", help="after --, the arguments of a run in which it fails")
    add("--unittest", action="store_true", help="the arguments are those of `python -m unittest`, not of pytest")
    add("--python", help="runs the tests; by default the environment on PATH, or else passgate's own")
    add("--timeout", type=typed(Param("duration")), default="5m", help="a test that takes longer has hung (5m)")
    add("--repeats", type=count, default=1, metavar="N", help="passes that show an order to be harmless (1)")
    add("--most-runs", type=count, default=MOST_RUNS, metavar="N", help=f"give up after this many ({MOST_RUNS})")
    add("--logs", type=Path, metavar="DIR", help="keep the output of each run in a new folder under this one")
    parser.set_defaults(strict=False)


def _execute(argv: list[str], *, env: Mapping[str, str], log: Path, stop_when: Callable[[], bool]) -> Outcome:
    return run_process(argv, cwd=Path.cwd(), env={**step_environment(), **env}, log=log, stop_when=stop_when)


def main(args: argparse.Namespace) -> Exit:
    question = Question(args.test, args.args, args.unittest, args.python, args.timeout, args.repeats, args.most_runs)
    with tempfile.TemporaryDirectory(prefix="passgate-polluter-") as logs:
        if args.logs:
            args.logs.mkdir(parents=True, exist_ok=True)
            logs = tempfile.mkdtemp(prefix="polluter-", dir=args.logs)
            say(f"The logs are in {logs}")
        result = PolluterSearch(question, cwd=Path.cwd(), logs=Path(logs), execute=_execute, say=say).run()
    return conclude(args, result, _text(result))


def _text(result: Pollution) -> str:
    lead, *others = result.reasons
    lines = [f"{result.verdict}: {lead}", *others]
    lines += [f"The failure: {result.failure}"] * bool(result.failure)
    lines += [f"To see it:\n  {result.command}"] * bool(result.command)
    return "\n".join([*lines, f"Runs: {result.runs}"])
