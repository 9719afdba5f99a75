"""Say whether paths may be edited now: exit 0 if so, else 3. It also serves as git's and coding agents' hook."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path

from passgate.cli import common
from passgate.cli.output import emit
from passgate.engine.gates import guard
from passgate.errors import Exit, InputError
from passgate.language import t


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=t("files, which need not exist yet"))
    parser.add_argument("--run", metavar="RUN", help=t("ask this run alone (default: the latest run of each flow)"))
    parser.add_argument("--staged", action="store_true", help=t("judge what git has staged, as its pre-commit hook"))
    parser.add_argument("--hook", action="store_true", help=t("answer an agent's pre-edit or stop event on stdin"))


def main(args: argparse.Namespace) -> int:
    if bool(args.paths) + args.staged + args.hook != 1 or (args.run and not args.paths):
        raise InputError(t("give one of: PATH... [--run RUN], --staged, --hook.\nSee: passgate guard --help"))
    if args.hook:
        from passgate.agents.hooks import answer_stdin

        return answer_stdin()
    if args.staged:
        from passgate.engine.gates import staged

        reasons = staged.objections(Path.cwd())
    else:
        reasons = guard.objections(args.paths, Path.cwd(), common.find_run(args) if args.run else None)
    if reasons or args.json or not args.staged:  # a hook that passes is silent
        refusal = t("passgate refuses this commit.") if args.staged else t("passgate refuses this edit.")
        text = "\n".join([refusal, *map(str, reasons)]) if reasons else t("passgate allows this edit.")
        emit(args, {"allowed": not reasons, "reasons": list(map(asdict, reasons))}, text)
    return Exit.REFUSED if reasons else Exit.OK
