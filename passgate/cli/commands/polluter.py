"""Find the fewest earlier tests that make a test fail: passgate polluter TEST -- PYTEST_ARGS"""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.analysis.pollution.search import MOST_RUNS
from passgate.cli.common import typed
from passgate.cli.output import say
from passgate.cli.verdicts import conclude
from passgate.engine.definition import Param
from passgate.language import t
from passgate.searches.pollution import Question, polluters_here


def configure(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, typed(Param("int", min=1))
    add("test", metavar="TEST", help=t("the id of the test that passes alone and fails after others"))
    add("args", nargs="*", metavar="ARG", help=t("after --, the arguments of a run in which it fails"))
    add("--unittest", action="store_true", help=t("the arguments are those of `python -m unittest`, not of pytest"))
    add("--python", help=t("runs the tests; by default the environment on PATH, or else passgate's own"))
    add("--timeout", type=typed(Param("duration")), default="5m", help=t("a test that takes longer has hung (5m)"))
    add("--repeats", type=count, default=1, metavar="N", help=t("passes that show an order to be harmless (1)"))
    add("--most-runs", type=count, default=MOST_RUNS, metavar="N", help=t("give up after this many ({})", MOST_RUNS))
    add("--logs", type=Path, metavar="DIR", help=t("keep the output of each run in a new folder under this one"))
    parser.set_defaults(strict=False)


def main(args: argparse.Namespace) -> int:
    question = Question(args.test, args.args, args.unittest, args.python, args.timeout, args.repeats, args.most_runs)
    result = polluters_here(question, args.logs, say)
    lines = [t("{}: {}", t(result.verdict), result.reasons[0]), *result.reasons[1:]]
    lines += [t("The failure: {}", result.failure)] * bool(result.failure)
    lines += [t("To see it:\n  {}", result.command)] * bool(result.command)
    return conclude(args, result, "\n".join([*lines, t("Runs: {}", result.runs)]))
