"""Find the first operator in an msprobe dump that makes Inf or NaN, and replay it on the CPU."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from passgate.analysis.overflow.find import find_overflow
from passgate.analysis.overflow.model import Operand, Overflow, OverflowOrigin
from passgate.cli.output import table
from passgate.cli.verdicts import add_strict, conclude
from passgate.errors import Exit, InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dump", type=Path, metavar="DUMP", help="a dump's root, step or rank folder, or its dump.json")
    parser.add_argument(
        "--replay-command",
        metavar="CMD",
        help="replays an operator that is not built in; the path of a JSON request is added as its last word",
    )
    harmless = "only warn of an overflow in these operators, such as one that tanh makes good"
    parser.add_argument("--accept", action="append", default=[], metavar="GLOB", help=harmless)
    add_strict(parser)


def main(args: argparse.Namespace) -> Exit:
    try:
        command = shlex.split(args.replay_command or "")
    except ValueError as error:
        raise InputError(f"--replay-command cannot be split into words: {error}. Check its quotes.") from error
    result = find_overflow(args.dump, command, args.accept)
    return conclude(args, result, _text(result))


def _operand(operand: Operand) -> str:
    extent = "" if operand.min is None or operand.max is None else f", from {operand.min:g} to {operand.max:g}"
    return f"{operand.name}: {operand.dtype} {list(operand.shape or ())}{extent}"


def _details(lead: OverflowOrigin) -> str:
    rows = [
        ("module", lead.module),
        ("called at", lead.call_site),
        ("work", lead.unit),
        *(("given", _operand(operand)) for operand in lead.inputs),
        ("bad tensor", _operand(lead.tensor)),
        ("bad elements", lead.count and f"{lead.count}, the first at {lead.position}"),
        ("replay", lead.replay and lead.replay.detail),
    ]
    return table([(f"  {name}", str(text)) for name, text in rows if text])


def _text(result: Overflow) -> str:
    parts = [f"{result.verdict}: {result.summary}"]
    if result.findings:
        parts.append(_details(result.findings[0]))
    if others := result.findings[1:]:
        lines = [f"  {_place(other)}{'' if other.certain else 'suspected: '}{other.description}" for other in others]
        hidden = result.origins - len(result.findings)
        parts.append("\n".join(["Also:", *lines, *[f"  and {hidden} more"] * bool(hidden)]))
    if result.masks:
        parts.append(f"Outputs whose infinity or limit was taken for a mask: {result.masks}.")
    parts += result.reasons[bool(result.findings) :]  # the lead's reason is spelt out above
    if result.advice:
        parts.append("\n".join(["Try:", *(f"  - {line}" for line in result.advice)]))
    return "\n\n".join(parts)


def _place(finding: OverflowOrigin) -> str:
    return "".join(f"{word} {n}: " for word, n in (("step", finding.step), ("rank", finding.rank)) if n is not None)
