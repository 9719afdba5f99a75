"""Judge the logs of one run under msSanitizer, AddressSanitizer or valgrind's memcheck."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate._util.columns import table
from passgate.analysis.environment.diff import read_environment, variables
from passgate.analysis.sanitizer.judge import describe
from passgate.analysis.sanitizer.model import Sanitized, SanitizerFinding
from passgate.analysis.sanitizer.read import read_sanitizer
from passgate.cli.verdicts import add_strict, conclude
from passgate.language import listed, phrase, t, translated

_SHOWN = 10
_FRAMES = 6


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", type=Path, nargs="+", metavar="LOG", help=t("the run's output and log files, or a folder"))
    add("--kernel", metavar="NAME", help=t("judge only the kernels with this in their name"))
    add("--command", dest="checked", metavar="TEXT", help=t("the run's command line, with any NAME=VALUE before it"))
    add("--program", metavar="TEXT", help=t("the command that runs the model, which must be what was checked"))
    add("--environment", type=Path, metavar="FILE", help=t("the run's environment, as triage records it"))
    add("--exit-code", type=int, metavar="N", help=t("the run's exit code"))
    add("--accept", action="append", default=[], metavar="GAP", help=t("only warn of this gap, such as leaks"))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    env = variables(read_environment(args.environment)) if args.environment else None
    result = read_sanitizer(args.logs, args.kernel, args.checked, env, args.exit_code, args.accept, args.program)
    return conclude(args, result, _text(result))


def _text(result: Sanitized) -> str:
    parts = [t("{}: {}", t(result.verdict).capitalize(), result.summary)]
    parts += [_finding(number, finding) for number, finding in enumerate(result.findings[:_SHOWN], 1)]
    if more := result.reports - sum(finding.count for finding in result.findings[:_SHOWN]):
        parts.append(t("Later reports, not shown: {:,}", more))
    checks = listed(f"{check} {t(verdict)}" for check, verdict in result.checks.items())
    remarks = [t("Checks: {}", checks)] if len(result.checks) > 1 else []
    remarks += [t("Why: {}", text) for text in result.reasons] + [t("Try: {}", text) for text in result.advice]
    parts.append("\n".join(remarks + [t("Not ruled out: {}", text) for text in result.not_ruled_out]))
    return "\n\n".join(filter(None, parts))


def _finding(number: int, finding: SanitizerFinding) -> str:
    head = t("{}: {}", t(finding.severity), describe(finding))
    rows = [
        (t("address"), " ".join(filter(None, [finding.address, finding.position]))),
        (t("legal range"), "[{}, {})".format(*finding.legal_range) if finding.legal_range else ""),
        (t("core"), finding.core or ""),
    ]
    for label, stack in {phrase("stack"): finding.stack, **finding.related}.items():
        if len(label) > 9:  # the tool's own sentence
            rows.append((t("also"), label))
        rows += [("" if at or len(label) > 9 else translated(label), x) for at, x in enumerate(stack[:_FRAMES])]
    lines = table([(f"   {label}", text) for label, text in rows if text]).splitlines()
    head = t("{} ({:,} times)", head, finding.count) if finding.count > 1 else head
    return "\n".join([f"{number}. {head}", *lines])
