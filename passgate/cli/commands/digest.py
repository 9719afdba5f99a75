"""Show a log's first error with its context, the first operator with an Inf or a NaN, and what to try next."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.analysis.failures.digest import Digest, Error, digest, headline
from passgate.cli.verdicts import conclude

_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG", help="a command's stdout and stderr")
    parser.set_defaults(strict=False)


def main(args: argparse.Namespace) -> int:
    result = digest(args.log)
    return conclude(args, result, _text(result))


def _text(result: Digest) -> str:
    summary = result.summary or f"no error that passgate knows, in {result.lines:,} line{'s' * (result.lines > 1)}"
    parts = [f"{result.verdict.capitalize()}: {summary}"]
    if result.errors:
        parts.append(_context(result.errors[0]))
    listed = [_item(number, error) for number, error in enumerate(result.errors[:_SHOWN], 1)]
    if more := result.more + sum(error.count for error in result.errors[_SHOWN:]):
        listed.append(f"Later reports, not shown: {more:,}")
    if sum(error.count for error in result.errors) > 1:
        parts.append("\n".join(listed))
    parts.append("\n".join(_meanings(result)))
    parts.append("\n".join(f"Try: {item.text}" + _switches(item.switches) for item in result.advice))
    return "\n\n".join(filter(None, parts))


def _context(error: Error) -> str:
    width = len(str(error.context[-1][0]))
    rows = (f"{'>' if number == error.line else ' '} {number:>{width}} | {text}" for number, text in error.context)
    return "\n".join(row.rstrip() for row in rows)


def _item(number: int, error: Error) -> str:
    times = f" ({error.count:,} times)" if error.count > 1 else ""
    return f"{number}. line {error.line}{times}: {headline(error)}"


def _meanings(result: Digest) -> list[str]:
    said = []
    if first := result.first_nonfinite:
        counts = "" if first.num_nan is None else f", with {first.num_inf} Inf and {first.num_nan} NaN"
        said.append(f"First Inf or NaN: {first.op} (line {first.line}){counts}")
    if result.first_nan and result.first_nan != first:
        said.append(f"First NaN, later: {result.first_nan.op} (line {result.first_nan.line})")
    for error in result.cuda:
        called = " ".join(str(part) for part in (error.code, error.name) if part)
        said.append(f"CUDA error {called} (line {error.line}): {error.meaning}")
    return said


def _switches(switches: list[str]) -> str:
    return f"\n     {' '.join(switches)}" if switches else ""
