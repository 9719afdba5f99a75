"""Run a PyTorch program as it is, and record a dump of its model with the msprobe in its own Python."""

from __future__ import annotations

import argparse
import os
import shlex
import signal
import subprocess
from pathlib import Path

from passgate._util.outputs import check_new
from passgate.analysis.capture.recording import recording
from passgate.cli.common import typed
from passgate.cli.verdicts import add_strict, conclude
from passgate.engine.definition import Param
from passgate.errors import InputError
from passgate.language import t

ONLY_A_COMMAND = True
"""Its one positional argument is another program's command line."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("command", nargs="+", metavar="CMD", help=t("after --: a program and its arguments, or one shell line"))
    add("-o", "--output", type=Path, default=Path("dump"), metavar="DIR", help=t("a new folder (default: dump)"))
    step = t("record this call of the model; the first is 0, the default. Repeatable")
    add("--step", type=typed(Param("int", min=0)), action="append", metavar="N", help=step)
    add("--model", metavar="CLASS", help=t("the model's class (default: the first that runs and has weights)"))
    add("--config", type=Path, metavar="FILE", help=t("msprobe's own settings, as to dump only some modules"))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    check_new(args.output, folder=True)
    with recording(args.output, os.environ, args.model, args.step or [0], args.config) as recorder:
        result = recorder.result(_run(args.command, os.environ | recorder.env, quiet=args.json))
    lines = [t("{}: {}", t(result.verdict).capitalize(), result.summary)]
    lines += [reason for reason in result.reasons if reason != result.summary]
    if result.forward_calls:
        lines.append(t("Next: passgate overflow {0}, or passgate compare GOLDEN {0}", shlex.quote(str(args.output))))
    return conclude(args, result, "\n".join(lines))


def _run(command: list[str], env: dict[str, str], quiet: bool) -> str | None:
    """How the command failed, if it did. With `quiet`, its stdout goes to stderr."""
    is_line = len(command) == 1 and " " in command[0] and not Path(command[0]).exists()
    try:
        code = subprocess.call(["sh", "-c", *command] if is_line else command, env=env, stdout=2 if quiet else None)
    except OSError as error:
        cause = error.strerror
        raise InputError(
            t("{} cannot be run: {}. Give a command such as: python infer.py", command[0], cause)
        ) from None
    return (t("killed by {}", signal.strsignal(-code)) if code < 0 else t("exit code {}", code)) if code else None
