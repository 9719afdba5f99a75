"""Make a run of a flow, and go as far as it can."""

from __future__ import annotations

import argparse

from passgate.cli import common
from passgate.cli.commands.run import advance
from passgate.cli.output import say
from passgate.cli.writing import change
from passgate.engine.flow.loader import find_flow, load_flow
from passgate.engine.flow.preflight import preflight
from passgate.engine.flow.settings import parse_overrides, resolve
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flow", metavar="FLOW", help="a built-in flow's name, or a YAML file")
    common.add_set(parser)
    common.add_strict(parser)


def main(args: argparse.Namespace) -> int:
    workspace = Workspace.around()
    path = find_flow(args.flow)
    flow = load_flow(path)
    overrides = parse_overrides(args.set, flow, workspace.root)
    findings = preflight(workspace, flow, resolve(workspace.root, flow, overrides))
    if errors := [finding.message for finding in findings if finding.level == "error"]:
        raise InputError("\n  ".join([f"'{flow.name}' cannot start:", *errors]))
    for finding in findings:
        if finding.level == "warning":
            say(f"warning: {finding.message}")
    run = Run.create(workspace, flow, path, overrides)
    say(f"Started run {run.id}")
    return change(args, run, lambda: advance(args, run, new=True))
