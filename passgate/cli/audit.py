"""Check an ONNX model before it reaches the device: shapes, memory, operators and estimated time."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from urllib.parse import quote

from passgate.analysis.models.audit import TARGETS, Audit, audit
from passgate.analysis.models.chips import DEFAULT_SOC
from passgate.analysis.models.sizes import parse_size
from passgate.analysis.verdicts import plain
from passgate.cli._audit_text import text
from passgate.cli.verdicts import add_strict, conclude
from passgate.errors import Exit, InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="an ONNX file")
    add("--target", type=str.lower, choices=TARGETS, help="default: generic, or ascend if a chip is named")
    add("--soc", metavar="CHIP", help=f"the Ascend chip (default: {DEFAULT_SOC})")
    add("--chips", type=Path, metavar="FILE", help="a YAML file of further chips")
    add("--budget", metavar="SIZE", help="the most that weights and activations may take, such as 512MiB")
    add("--input-shape", action="append", default=[], metavar="SHAPE", help="such as x:1,3,224,224 or batch=8")
    add("--verbose", action="store_true", help="show every operator, with the arithmetic")
    add("--output", type=Path, metavar="FILE.json", help="write the result as JSON")
    add("--report", type=Path, metavar="FILE.md", help="write a report, and beside it FILE.memory.svg")
    add_strict(parser)


def main(args: argparse.Namespace) -> Exit:
    result = run(args)
    return conclude(args, result, text(result, args.verbose))


def run(args: argparse.Namespace) -> Audit:
    """Audit the model, and write the files that were asked for."""
    budget = None if args.budget is None else parse_size(args.budget)
    if args.budget is not None and budget is None:
        raise InputError(f"--budget must be a size above 0, such as 512MiB or 8GB, not '{args.budget}'.")
    _check_outputs(args)
    target = args.target or ("ascend" if args.soc or args.chips else "generic")
    result = audit(args.model, target, args.soc, args.input_shape, budget, args.chips)
    if args.output:
        _write(args.output, json.dumps(plain(result), indent=2, allow_nan=False) + "\n")
    if args.report:
        _report(result, args.report)
    return result


def _chart_path(report: Path) -> Path:
    return report.parent / f"{report.stem}.memory.svg"


def _check_outputs(args: argparse.Namespace) -> None:
    """External data can have any name, so only a file with the output's own suffix is replaced."""
    outputs = [(args.output, ".json")] if args.output else []
    outputs += [(args.report, ".md"), (_chart_path(args.report), ".svg")] if args.report else []
    inputs = [path for path in (args.model, args.chips) if path and path.exists()]
    if len({path.resolve() for path, _ in outputs}) < len(outputs):
        raise InputError("--output and --report would write the same file. Give each a name of its own.")
    for path, suffix in outputs:
        if path.is_file() and (path.resolve().suffix.lower() != suffix or any(map(path.samefile, inputs))):
            raise InputError(f"{path} exists, and may be an input. Choose a new name that ends in {suffix}.")


def _write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")


def _report(result: Audit, path: Path) -> None:
    # These would double the memory of an audit that writes no report.
    from passgate.analysis.models.chart import draw
    from passgate.templating import render

    body = render("findings/audit.md.j2", result=plain(result), zh=False)
    chart = _chart_path(path)
    draw(result, chart)
    picture = f"![Memory over time]({quote(chart.name, errors='surrogateescape')})"
    _write(path, f"# Model audit: {result.verdict}\n\n{body}\n{picture}\n")
