"""Check that a flow's tools are installed and its settings are sound, without building anything."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from passgate.cli import common
from passgate.cli.output import emit, table
from passgate.engine.flow.loader import find_flow, load_flow
from passgate.engine.flow.preflight import preflight
from passgate.engine.flow.settings import parse_overrides, resolve
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flow", nargs="?", default="pass-perf", metavar="FLOW", help="default: pass-perf")
    common.add_set(parser)


def main(args: argparse.Namespace) -> int:
    workspace = Workspace.around()
    flow = load_flow(find_flow(args.flow))
    settings = resolve(workspace.root, flow, parse_overrides(args.set, flow, workspace.root))
    findings = preflight(workspace, flow, settings)
    levels = {finding.level for finding in findings}
    verdict = "fail" if "error" in levels else "warning" if "warning" in levels else "pass"
    closing = f"'{flow.name}' cannot start yet." if verdict == "fail" else f"Ready for: passgate start {args.flow}"
    text = "\n".join(filter(None, [table([(finding.level, finding.message) for finding in findings]), closing]))
    emit(args, {"flow": flow.name, "verdict": verdict, "findings": list(map(asdict, findings))}, text)
    return Exit.FAILED if verdict == "fail" else Exit.OK
