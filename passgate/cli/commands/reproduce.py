"""Build a bundle's two sources in a scratch copy, and say whether its gain holds on this machine.

The bundle is verified first. Its commands are shown, and run only with your consent.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from passgate.bundles import seal
from passgate.cli import common
from passgate.cli.output import say
from passgate.cli.progress import Terminal
from passgate.engine.source.workspace import Workspace
from passgate.language import t
from passgate.operations.reproduce import reproduce


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path, metavar="BUNDLE", help=t("a file from `passgate export`"))
    add("--key", type=Path, action="append", default=[], metavar="PUBLIC", help=t("a PEM key that may have signed it"))
    add("--yes", action="store_true", help=t("run the bundle's commands without asking"))
    add("--dir", type=Path, metavar="DIR", help=t("make the scratch copy in this folder, and keep it"))
    common.add_set(parser)
    add("--strict", action="store_true", help=t("exit 1 if the gain is under half of the author's"))


def _asked() -> bool:
    """Only somebody who has seen the commands can answer."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print(t("Run them with your rights? [y/N] "), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def main(args: argparse.Namespace) -> int:
    result = reproduce(
        args.bundle,
        Workspace.around(),
        lambda: args.yes or _asked(),
        say,
        Terminal(),
        keys=list(map(seal.public_key, args.key)),
        settings=args.set,
        keep_in=args.dir,
        strict=args.strict,
    )
    return common.show(args, result)
