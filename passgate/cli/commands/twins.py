"""List the occurrences of an ast-grep pattern and their callers, and say which of them a fix left alone."""

from __future__ import annotations

import argparse

from passgate._util.columns import table
from passgate.cli.verdicts import add_strict, conclude
from passgate.language import t
from passgate.searches.twins import twins_here


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("pattern", metavar="PATTERN", help=t("the faulty code or the crash site, such as 'f($A, $$$)'"))
    add("paths", nargs="*", metavar="PATH", help=t("folders, files or globs to search; by default all"))
    add("--lang", metavar="L", help=t("its language; by default, those of the files that the fix changed"))
    add("--base", metavar="REV", help=t("before the fix; by default HEAD, or the parent of --fix"))
    add("--fix", metavar="REV", help=t("with the fix; by default the working tree"))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    result = twins_here(args.pattern, args.lang, args.paths, args.base, args.fix)
    words = {"changed": t("changed"), "guarded": t("guarded"), "left_alone": t("left alone"), "new": t("new")}
    words |= {"occurrence": t("occurrence"), "caller": t("caller")}
    rows = [(words[twin.state], words[twin.kind], twin.place, twin.function, twin.code) for twin in result.sites]
    notes = "\n".join(t("Note: {}", reason) for reason in result.reasons if reason != result.summary)
    parts = [t("{}: {}", t(result.verdict).capitalize(), result.summary), table(rows), notes]
    return conclude(args, result, "\n\n".join(filter(None, parts)))
