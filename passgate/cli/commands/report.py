"""Show a run's report, or copy it with its pictures to a folder."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from passgate.cli import common
from passgate.errors import InputError
from passgate.language import t
from passgate.operations.report import report


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("-o", "--output", type=Path, metavar="DIR", help=t("copy the report's folder to a new one"))
    form.add_argument("--comment", action="store_true", help=t("print it in a form to paste into a pull request"))
    parser.add_argument("--base-url", metavar="URL", help=t("with --comment: where the report's folder is published"))
    parser.add_argument("--bundle", metavar="FILE", help=t("with --comment: where a reviewer finds the run's bundle"))


def main(args: argparse.Namespace) -> int:
    if (url := args.base_url) and not args.comment:
        raise InputError(t("--base-url is for the links of a comment. Add --comment."))
    if url and not re.fullmatch(r"https?://[^\s()<>\[\]?#]+", url):  # links are built on it, in Markdown
        raise InputError(t("--base-url {}: give a folder's http or https address, with no space or query.", url))
    if args.bundle and not (args.comment and args.bundle.isprintable()):
        raise InputError(t("--bundle takes a file's name, for the command in a comment. Use it with --comment."))
    run = common.find_run(args)
    return common.show(args, report(run, output=args.output, comment=args.comment, base_url=url, bundle=args.bundle))
