"""Show a log's first error with its context, the first operator with an Inf or a NaN, and what to try next."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.analysis.failures.digest import Digest, Error, digest, headline
from passgate.cli.verdicts import add_strict, conclude
from passgate.language import t

_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG", help=t("a command's stdout and stderr"))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    result = digest(args.log)
    return conclude(args, result, _text(result))


def _text(result: Digest) -> str:
    summary = result.summary or t("no error that passgate knows, in {:# line|# lines}", result.lines)
    parts = [t("{}: {}", t(result.verdict).capitalize(), summary), *map(_context, result.errors[:1])]
    items = [_item(number, error) for number, error in enumerate(result.errors[:_SHOWN], 1)]
    if more := result.more + sum(error.count for error in result.errors[_SHOWN:]):
        items.append(t("Later reports, not shown: {:,}", more))
    if sum(error.count for error in result.errors) > 1:
        parts.append("\n".join(items))
    advice = (f"{t('Try: {}', item.text)}\n     {' '.join(item.switches)}".rstrip() for item in result.advice)
    return "\n\n".join(filter(None, [*parts, "\n".join(result.meanings()), "\n".join(advice)]))


def _context(error: Error) -> str:
    width = len(str(error.context[-1][0]))
    rows = (f"{'>' if number == error.line else ' '} {number:>{width}} | {text}" for number, text in error.context)
    return "\n".join(row.rstrip() for row in rows)


def _item(number: int, error: Error) -> str:
    times = t(" ({:,} times)", error.count) if error.count > 1 else ""
    return t("{}. line {}{}: {}", number, error.line, times, headline(error))
