"""Check an ONNX model before it reaches the device: shapes, memory, operators and estimated time."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from urllib.parse import quote

from passgate._util.outputs import Output, check_all, optional
from passgate.analysis.models.audit import TARGETS, audit_model
from passgate.analysis.models.bindings import parse_input_shapes
from passgate.analysis.models.chips import DEFAULT_SOC
from passgate.analysis.models.result import Audit
from passgate.analysis.models.samples import read_sampled
from passgate.analysis.models.sizes import parse_size
from passgate.analysis.verdicts import plain
from passgate.cli.commands._audit_text import text
from passgate.cli.verdicts import add_strict, conclude
from passgate.errors import Exit, InputError
from passgate.language import phrase, t


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help=t("an ONNX file"))
    add("--target", type=str.lower, choices=TARGETS, help=t("default: generic, or ascend if a chip is named"))
    add("--soc", metavar="CHIP", help=t("the Ascend chip (default: {})", DEFAULT_SOC))
    add("--chips", type=Path, metavar="FILE", help=t("a YAML file of further chips"))
    add("--budget", metavar="SIZE", help=t("the most that weights and activations may take, such as 512MiB"))
    add("--input-shape", action="append", default=[], metavar="SHAPE", help=t("such as x:1,3,224,224 or batch=8"))
    add("--inputs", type=Path, metavar="FILE", help=t("sample inputs, such as an .npz, for shapes that are open"))
    add("--verbose", action="store_true", help=t("show every operator, with the arithmetic"))
    add("--output", type=Path, metavar="FILE.json", help=t("write the result as JSON"))
    add("--report", type=Path, metavar="FILE.md", help=t("write a report, and beside it FILE.memory.svg"))
    add_strict(parser)


def main(args: argparse.Namespace) -> Exit:
    result = run(args)
    return conclude(args, result, text(result, args.verbose))


def run(args: argparse.Namespace) -> Audit:
    """Audit the model, and write the files that were asked for."""
    budget = None if args.budget is None else parse_size(args.budget)
    if args.budget is not None and budget is None:
        raise InputError(t("--budget must be a size above 0, such as 512MiB or 8GB, not '{}'.", args.budget))
    data, report = optional(args.output, phrase("audit in JSON")), optional(args.report, phrase("report of an audit"))
    picture = args.report and args.report.parent / f"{args.report.stem}.memory.svg"
    chart = optional(picture, phrase("chart of an audit"))
    check_all(data, report, chart, inputs=(args.model, args.chips, args.inputs))
    if args.inputs and not args.inputs.exists():
        raise InputError(t("the input {} does not exist. Make it, or fix its name.", args.inputs))
    target = args.target or ("ascend" if args.soc or args.chips else "generic")
    model = read_sampled(args.model, *parse_input_shapes(args.input_shape), lambda: args.inputs)
    result = audit_model(model, target, args.soc, budget, args.chips)
    if data:
        data.write(json.dumps(plain(result), indent=2, allow_nan=False) + "\n")
    if report and chart:
        _report(result, report, chart)
    return result


def _report(result: Audit, report: Output, chart: Output) -> None:
    # These would double the memory of an audit that writes no report.
    from passgate._util.templating import render
    from passgate.analysis.models.chart import draw

    body = render("findings/audit.md.j2", result=plain(result))
    with chart.writing() as path:
        draw(result, path)
    title, link = t("Model audit: {}", t(result.verdict)), quote(path.name, errors="surrogateescape")
    report.write(f"# {title}\n\n{body}\n![{t('Memory over time')}]({link})\n")
