"""Compare tensors with golden ones, and name the first operator or checkpoint that is wrong."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from passgate._util.outputs import check_all, optional
from passgate.analysis.checkpoints.model import Checkpoints
from passgate.analysis.checkpoints.pairing import compare_checkpoints, is_checkpoints
from passgate.analysis.compare.compare import compare
from passgate.analysis.compare.metrics import Metrics
from passgate.analysis.compare.model import Comparison, Row
from passgate.analysis.tables import write_csv
from passgate.cli.output import printable, table
from passgate.cli.verdicts import add_strict, conclude
from passgate.errors import InputError

_FIGURES = ("cosine", "rel_l2", "max_abs", "p99", "p999")
_HEADINGS = ("cosine", "rel. L2", "max", "P99", "P99.9")
_COLUMNS = ("golden_dtype", "actual_dtype", "elements", "compared", "unequal", "band", *_FIGURES, "element", "note")
_MOST_NAMES = 8


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("golden", type=Path, metavar="GOLDEN", help="an msprobe dump, a tensor file or a folder of them")
    add("actual", type=Path, metavar="ACTUAL", help="the same of the run under test, or PyPTO's checkpoints")
    add(
        "--tolerance",
        action="append",
        default=[],
        metavar="PATTERN=VALUE",
        help="for a dtype or a glob on names: a relative L2 error, 'exact', or limits such as rel_l2=0.01,element=0.5",
    )
    add("--final", metavar="NAME", help="the output that must be covered (default: a dump's last operator)")
    add("--dtype", metavar="T", help="the element type of raw files")
    add("--shape", metavar="S", help="their shape, such as 2,16,32")
    add("--plot", type=Path, metavar="SVG", help="draw the error along the network")
    add("--csv", type=Path, metavar="FILE", help="write every tensor's figures")
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    tolerances, shape = dict(map(_tolerance, args.tolerance)), _shape(args.shape)
    sheet, plot = optional(args.csv, "table of a comparison"), optional(args.plot, "plot of a comparison")
    check_all(sheet, plot, inputs=(args.golden, args.actual))
    result: Comparison | Checkpoints
    if is_checkpoints(args.golden, args.actual):
        if given := [name for name in ("final", "dtype", "shape", "plot") if getattr(args, name) is not None]:
            raise InputError(f"--{given[0]} does not apply to PyPTO checkpoints. Leave it out.")
        result = compare_checkpoints(args.golden, args.actual, tolerances)
        rows = [("", point.name, str(point.status), point.metrics) for point in result.tensors]
        parts = _checkpoint_parts(result)
    else:
        result = compare(args.golden, args.actual, tolerances, args.final, args.dtype, shape)
        rows = [(row.where, row.name, _status(row), row) for row in result.tensors]
        parts = _parts(result)
    if sheet:
        with sheet.writing() as path:
            _write_csv(path, rows)
    if plot and isinstance(result, Comparison):
        from passgate.analysis.compare.chart import draw  # matplotlib takes a second to load

        with plot.writing() as path:
            draw(result, path)
    reasons = [
        reason for reason in result.reasons if not reason.startswith(result.summary.removeprefix("First wrong: "))
    ]
    ending = ["\n".join(reasons), "\n".join(f"Try: {line}" for line in result.advice)]
    return conclude(args, result, "\n\n".join(filter(None, [f"{result.verdict}: {result.summary}", *parts, *ending])))


def _tolerance(text: str) -> tuple[str, str]:
    pattern, equals, value = text.partition("=")
    if not (pattern.strip() and equals):
        raise InputError(f"--tolerance {text} is not PATTERN=VALUE. For every tensor, give '*=0.01'.")
    return pattern.strip(), value


def _shape(text: str | None) -> list[int] | None:
    if text is None:
        return None
    if not re.fullmatch(r"[\[( ]*([0-9]{1,18}([xX, ]+[0-9]{1,18})*)?[\]), ]*", text):
        raise InputError(f"--shape {text} is not a shape. Give whole numbers, such as 2,16,32.")
    if re.search(",0[0-9]", text):
        raise InputError(f"--shape {text}: a comma separates sizes. Write 1024, not 1,024.")
    return [int(length) for length in re.findall("[0-9]+", text)]


def _status(row: Row) -> str:
    return f"{row.status} (passed on)" if row.inherited else row.status


def _figures(found: Metrics | None) -> list[str]:
    if found is None or not found.compared:
        return ["-"] * len(_FIGURES)
    cosine = "-" if found.cosine is None else f"{found.cosine:.6f} {found.band}"
    return [cosine, *(f"{getattr(found, name):.3g}" for name in _FIGURES[1:])]


def _worst(found: Metrics | None) -> str:
    if found is None or not found.worst:
        return ""
    rows = [(str(list(at.index)), _number(at.golden), _number(at.actual), f"{at.error:.3g}") for at in found.worst]
    return table([("worst positions", "golden", "actual", "error"), *rows], "<>>>")


def _number(value: float) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _names(title: str, names: Sequence[str]) -> str:
    more = ", ..." if len(names) > _MOST_NAMES else ""
    return f"{title}: {', '.join(names[:_MOST_NAMES])}{more}" if names else ""


def _parts(result: Comparison) -> list[str]:
    parts = []
    if result.findings:
        lead = result.findings[0]
        if len(lead.chain) > 1:
            parts.append("\n".join("  " * depth + key for depth, key in enumerate(lead.chain)))
        parts += ["\n".join(" ".join(frame.split()) for frame in lead.frames), _worst(lead.tensor)]
    if result.shown:
        rows = [(row.name, _status(row), *_figures(row)) for row in result.shown]
        counts = (
            f"{result.mismatches:,} of {result.tensor_count:,} wrong; {result.elements_compared:,} elements compared."
        )
        parts.append(table([("tensor", "status", *_HEADINGS), *rows], "<<<>>>>") + f"\n{counts}")
    lists = [
        _names("Also wrong", [finding.name for finding in result.findings[1:]]),
        _names("Only in the golden", result.only_in_golden),
        _names("Only in the actual run", result.only_in_actual),
    ]
    return [*parts, "\n".join(filter(None, lists))]


def _checkpoint_parts(result: Checkpoints) -> list[str]:
    rows = [(p.name, p.status, f"{p.compared} of {p.saved}", *_figures(p.metrics)) for p in result.tensors]
    listed = table([("checkpoint", "status", "iterations", *_HEADINGS), *rows], "<<><>>>>") if rows else ""
    return [listed, *(_worst(point.metrics) for point in result.tensors if point.name == result.first)]


def _write_csv(path: Path, rows: Sequence[tuple[str, str, str, Metrics | None]]) -> None:
    lines = ([*start, *(getattr(found, name, None) for name in _COLUMNS)] for *start, found in rows)
    cells = ([printable(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)
    write_csv(path, ["where", "name", "status", *_COLUMNS], cells)
