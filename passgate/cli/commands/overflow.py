"""Find the first operator in an msprobe dump that makes Inf or NaN, and replay it on the CPU."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from passgate._util.columns import table
from passgate.analysis.dumps.model import places
from passgate.analysis.overflow.find import find_overflow
from passgate.analysis.overflow.model import Operand, Overflow, OverflowOrigin
from passgate.cli.verdicts import add_strict, conclude
from passgate.errors import Exit, InputError
from passgate.language import some, t


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dump", type=Path, metavar="DUMP", help=t("a dump's root, step or rank folder, or its dump.json"))
    replays = t("replays an operator that is not built in; the path of a JSON request is added as its last word")
    add("--replay-command", metavar="CMD", help=replays)
    harmless = t("only warn of an overflow in these operators, such as one that tanh makes harmless")
    add("--accept", action="append", default=[], metavar="GLOB", help=harmless)
    add_strict(parser)


def main(args: argparse.Namespace) -> Exit:
    try:
        command = shlex.split(args.replay_command or "")
    except ValueError as error:
        raise InputError(t("--replay-command cannot be split into words: {}. Check its quotes.", error)) from error
    result = find_overflow(args.dump, command, args.accept)
    return conclude(args, result, _text(result))


def _operand(operand: Operand) -> str:
    text = f"{operand.name}: {operand.dtype} {list(operand.shape or ())}"
    return text if None in (operand.min, operand.max) else t("{}, from {:g} to {:g}", text, operand.min, operand.max)


def _details(lead: OverflowOrigin) -> str:
    rows = [
        (t("module"), lead.module),
        (t("called at"), lead.call_site),
        (t("kind of work"), lead.unit and (t("matrix") if lead.unit == "matrix" else t("vector"))),
        *((t("input"), _operand(operand)) for operand in lead.inputs),
        (t("bad tensor"), _operand(lead.tensor)),
        (t("bad elements"), lead.count and t("{}, the first at {}", lead.count, lead.position)),
        (t("replay"), lead.replay and lead.replay.detail),
    ]
    return table([(f"  {name}", str(text)) for name, text in rows if text])


def _text(result: Overflow) -> str:
    parts = [t("{}: {}", t(result.verdict), result.summary)]
    if result.findings:
        parts.append(_details(result.findings[0]))
    if others := result.findings[1:]:
        hidden = result.origins - len(result.findings)
        parts.append("\n  ".join([t("Also:"), *map(_other, others), *[t("and {} more", hidden)] * bool(hidden)]))
    if result.masks:
        parts.append(t("Outputs whose infinity or limit was taken for a mask: {}.", result.masks))
    if result.discarded:
        parts.append(t("Inf or NaN that a later `where` or mask discards: in {}.", some(result.discarded, 3)))
    parts += result.reasons[bool(result.findings) :]  # the lead's reason is spelt out above
    if result.advice:
        parts.append("\n".join([t("Try:"), *(f"  - {line}" for line in result.advice)]))
    return "\n\n".join(parts)


def _other(origin: OverflowOrigin) -> str:
    what = origin.description if origin.certain else t("suspected: {}", origin.description)
    return ": ".join([*places(origin.step, origin.rank), what])
