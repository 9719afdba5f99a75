"""Resume a run, and go as far as it can. Steps whose evidence still holds are not taken again."""

import argparse

from passgate.cli import common
from passgate.cli.output import say
from passgate.cli.progress import Terminal
from passgate.language import t
from passgate.operations import running


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    add = parser.add_argument
    add("--step", metavar="ID", help=t("take this step alone; refused if its gate is shut"))
    add("--restart", action="store_true", help=t("take today's source as a new base; after a rebase, less your edit"))
    add("--retry", metavar="WHY", help=t("take a failed check again, since the machine was at fault"))
    common.add_set(parser)
    common.add_strict(parser)


def main(args: argparse.Namespace) -> int:
    options = {key: vars(args)[key] for key in ("step", "restart", "retry", "strict")}
    return common.show(args, running.resume(common.find_run(args), say, Terminal(), settings=args.set, **options))
