"""Compare tensors with golden ones, and name the first operator or checkpoint that is wrong."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from passgate._util.columns import table
from passgate._util.outputs import check_all, check_new, optional
from passgate.analysis.checkpoints.model import Checkpoints
from passgate.analysis.checkpoints.pairing import compare_checkpoints, is_checkpoints
from passgate.analysis.compare.compare import compare
from passgate.analysis.compare.metrics import Metrics
from passgate.analysis.compare.model import Comparison, Row
from passgate.analysis.tables import write_csv
from passgate.cli.output import printable
from passgate.cli.verdicts import add_strict, conclude
from passgate.errors import InputError
from passgate.language import listed, phrase, some, t, translated

_FIGURES = ("cosine", "rel_l2", "max_abs", "p99", "p999")
_COLUMNS: tuple[str, ...] = (
    "golden_dtype",
    "actual_dtype",
    "elements",
    "compared",
    "unequal",
    "band",
    *_FIGURES,
    "element",
    "note",
)
_COLUMNS += ("method", "own_error", "own_limit")
_NOT_FOR_CHECKPOINTS = ("final", "dtype", "shape", "plot", "map", "operators", "reproduce")
_MOST_NAMES = 8
_PASSED_ON = " (passed on)"  # not a message


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("golden", type=Path, metavar="GOLDEN", help=t("an msprobe dump, a tensor file or a folder of them"))
    other = t("the same of the run under test, or PyPTO's checkpoints; a dump alone is checked against its replay")
    add("actual", type=Path, nargs="?", metavar="ACTUAL", help=other)
    limits = t("for a dtype or a glob on names: a relative L2 error, 'exact', or limits as in rel_l2=0.01,element=0.5")
    add("--tolerance", action="append", default=[], metavar="PATTERN=VALUE", help=limits)
    add("--final", metavar="NAME", help=t("the output that must be covered (default: a dump's last operator)"))
    renamed = t("pair a part of a module's path, or an operator, with its name on the actual side; * is any one part")
    add("--map", action="append", default=[], metavar="GOLDEN=ACTUAL", help=renamed)
    add("--operators", type=Path, metavar="FILE", help=t("a Python file of further operators to replay, in numpy"))
    add("--reproduce", type=Path, metavar="DIR", help=t("write a stand-alone test of the first wrong operator"))
    add("--dtype", metavar="T", help=t("the element type of raw files"))
    add("--shape", metavar="S", help=t("their shape, such as 2,16,32"))
    add("--plot", type=Path, metavar="SVG", help=t("draw the error along the network"))
    add("--csv", type=Path, metavar="FILE", help=t("write every tensor's figures"))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    tolerances, shape = dict(map(_tolerance, args.tolerance)), _shape(args.shape)
    sheet = optional(args.csv, phrase("table of a comparison"))
    plot = optional(args.plot, phrase("plot of a comparison"))
    check_all(sheet, plot, inputs=(args.golden, args.actual, args.operators))
    if args.reproduce:
        check_new(args.reproduce, folder=True)
    golden, actual = (args.golden, args.actual) if args.actual else (None, args.golden)
    result: Comparison | Checkpoints
    if golden and is_checkpoints(golden, actual):
        if given := [name for name in _NOT_FOR_CHECKPOINTS if getattr(args, name) not in (None, [])]:
            raise InputError(t("--{} does not apply to PyPTO checkpoints. Leave it out.", given[0]))
        result = compare_checkpoints(golden, actual, tolerances)
        rows = [("", point.name, str(point.status), point.metrics) for point in result.tensors]
        parts = [*_checkpoint_parts(result), "\n".join(each for each in result.reasons if each != result.summary)]
    else:
        options = {"renames": dict(map(_rename, args.map)), "operators": args.operators, "reproduce": args.reproduce}
        result = compare(golden, actual, tolerances, args.final, args.dtype, shape, **options)
        rows = [(row.where, row.name, row.status + _PASSED_ON * row.inherited, row) for row in result.tensors]
        parts = _parts(result)
    if sheet:
        with sheet.writing() as path:
            _write_csv(path, rows)
    if plot and isinstance(result, Comparison):
        from passgate.analysis.compare.chart import draw  # matplotlib takes a second to load

        with plot.writing() as path:
            draw(result, path)
    parts = [t("{}: {}", t(result.verdict), result.summary), *parts, "\n".join(t("Try: {}", x) for x in result.advice)]
    return conclude(args, result, "\n\n".join(filter(None, parts)))


def _tolerance(text: str) -> tuple[str, str]:
    pattern, equals, value = text.partition("=")
    if not (pattern.strip() and equals):
        raise InputError(t("--tolerance {} is not PATTERN=VALUE. For every tensor, give '*=0.01'.", text))
    return pattern.strip(), value


def _rename(text: str) -> tuple[str, str]:
    golden, equals, actual = text.partition("=")
    if not equals:
        raise InputError(t("--map {} is not GOLDEN=ACTUAL. Give both names, as in 'attn=self_attn'.", text))
    return golden, actual


def _shape(text: str | None) -> list[int] | None:
    if text is None:
        return None
    if not re.fullmatch(r"[\[( ]*([0-9]{1,18}([xX, ]+[0-9]{1,18})*)?[\]), ]*", text):
        raise InputError(t("--shape {} is not a shape. Give whole numbers, such as 2,16,32.", text))
    if re.search(",0[0-9]", text):
        raise InputError(t("--shape {}: a comma separates sizes. Write 1024, not 1,024.", text))
    return [int(length) for length in re.findall("[0-9]+", text)]


def _status(row: Row) -> str:
    status = translated(row.status.replace("_", " "))
    return t("{} (passed on)", status) if row.inherited else status


def _figures(found: Metrics | None) -> list[str]:
    if found is None or not found.compared:
        return ["-"] * len(_FIGURES)
    cosine = "-" if found.cosine is None else f"{found.cosine:.6f} {translated(found.band or '')}"
    return [cosine, *(f"{getattr(found, name):.3g}" for name in _FIGURES[1:])]


def _worst(found: Metrics | None, replayed: bool = False) -> str:
    if found is None or not found.worst:
        return ""
    rows = [(str(list(at.index)), _number(at.golden), _number(at.actual), f"{at.error:.3g}") for at in found.worst]
    headings = (
        t("worst positions | replay | actual | error") if replayed else t("worst positions | golden | actual | error")
    )
    return table([headings.split(" | "), *rows], "<>>>")


def _number(value: float) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _names(line: str, names: list[str]) -> str:
    return t(line, some(names, _MOST_NAMES)) if names else ""


def _parts(result: Comparison) -> list[str]:
    parts = []
    if result.findings:
        lead = result.findings[0]
        if len(lead.chain) > 1:
            parts.append("\n".join("  " * depth + key for depth, key in enumerate(lead.chain)))
        replayed = bool(lead.tensor and not lead.tensor.paired)
        parts += ["\n".join(" ".join(frame.split()) for frame in lead.frames), _worst(lead.tensor, replayed)]
    if result.shown:
        rows = [(row.name, _status(row), translated(row.method), *_figures(row)) for row in result.shown]
        headings = t("tensor | status | judged by | cosine | rel. L2 | max | P99 | P99.9").split(" | ")
        counts = result.mismatches, result.tensor_count, result.elements_compared
        total = t("{:,} of {:,} wrong; {:,} elements compared.", *counts)
        methods = listed(f"{translated(method)} {count:,}" for method, count in result.methods.items())
        parts.append("\n".join([table([headings, *rows], "<<<<>>>>"), total, t("Judged by: {}.", methods)]))
    kernel = result.findings and result.findings[0].kind == "kernel"
    hint = t("--reproduce DIR writes a stand-alone test of it.") if kernel else ""
    lists = [
        t("Stand-alone test: {}", result.test) if result.test else hint,
        _names(phrase("Also wrong: {}"), [finding.name for finding in result.findings[1:]]),
        _names(phrase("Only in the golden: {}"), result.only_in_golden),
        _names(phrase("Only in the actual run: {}"), result.only_in_actual),
    ]
    return [*parts, "\n".join(filter(None, lists)), "\n".join(result.reasons[1:])]  # the first is the summary


def _checkpoint_parts(result: Checkpoints) -> list[str]:
    rows = [(p.name, t(p.status), t("{} of {}", p.compared, p.saved), *_figures(p.metrics)) for p in result.tensors]
    headings = t("checkpoint | status | iterations | cosine | rel. L2 | max | P99 | P99.9").split(" | ")
    worst = (_worst(point.metrics) for point in result.tensors if point.name == result.first)
    return [table([headings, *rows], "<<><>>>>") if rows else "", *worst]


def _write_csv(path: Path, rows: Sequence[tuple[str, str, str, Metrics | None]]) -> None:
    lines = ([*start, *(getattr(found, name, None) for name in _COLUMNS)] for *start, found in rows)
    cells = ([printable(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)
    write_csv(path, ["where", "name", "status", *_COLUMNS], cells)
