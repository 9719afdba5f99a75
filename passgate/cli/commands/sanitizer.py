"""Judge the logs of one run under msSanitizer, AddressSanitizer or valgrind's memcheck."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.analysis.environment.diff import read_environment, variables
from passgate.analysis.sanitizer.model import Sanitized, SanitizerFinding
from passgate.analysis.sanitizer.read import describe, read_sanitizer
from passgate.cli.verdicts import add_strict, conclude

_SHOWN = 10
_FRAMES = 6


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", type=Path, nargs="+", metavar="LOG", help="the run's output and log files, or a folder")
    parser.add_argument("--kernel", metavar="NAME", help="judge only the kernels with this in their name")
    parser.add_argument(
        "--command", dest="checked", metavar="TEXT", help="the run's command line, with any NAME=VALUE before it"
    )
    parser.add_argument("--environment", type=Path, metavar="FILE", help="the run's environment, as triage records it")
    parser.add_argument("--exit-code", type=int, metavar="N", help="the run's exit code")
    parser.add_argument(
        "--accept", action="append", default=[], metavar="GAP", help="only warn of this gap in the check, such as leaks"
    )
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    env = variables(read_environment(args.environment)) if args.environment else None
    result = read_sanitizer(args.logs, args.kernel, args.checked, env, args.exit_code, args.accept)
    return conclude(args, result, _text(result))


def _text(result: Sanitized) -> str:
    parts = [f"{result.verdict.capitalize()}: {result.summary}"]
    parts += [_finding(number, finding) for number, finding in enumerate(result.findings[:_SHOWN], 1)]
    if more := result.reports - sum(finding.count for finding in result.findings[:_SHOWN]):
        parts.append(f"Later reports, not shown: {more:,}")
    checks = ", ".join(f"{check} {verdict}" for check, verdict in result.checks.items())
    remarks = (
        ("Checks", [checks] if len(result.checks) > 1 else []),
        ("Why", result.reasons),
        ("Try", result.advice),
        ("Not ruled out", result.not_ruled_out),
    )
    parts.append("\n".join(f"{label}: {text}" for label, texts in remarks for text in texts))
    return "\n\n".join(filter(None, parts))


def _finding(number: int, finding: SanitizerFinding) -> str:
    times = f" ({finding.count:,} times)" if finding.count > 1 else ""
    rows = [
        ("address", " ".join(filter(None, [finding.address, finding.position]))),
        ("legal", "[{}, {})".format(*finding.legal_range) if finding.legal_range else ""),
        ("core", finding.core or ""),
    ]
    for label, stack in {"stack": finding.stack, **finding.related}.items():
        if len(label) > 9:
            rows.append(("and", label))
        rows += [("" if at or len(label) > 9 else label, frame) for at, frame in enumerate(stack[:_FRAMES])]
    lines = [f"   {label:<10}{text}" for label, text in rows if text]
    return "\n".join([f"{number}. {finding.severity}: {describe(finding)}{times}", *lines])
