"""List the built-in flows. Given a flow, check it and show its steps and settings."""

from __future__ import annotations

import argparse

from passgate.cli.output import emit, table
from passgate.engine.flow.loader import built_in_flows, find_flow, load_flow
from passgate.engine.gates.rules import show
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flow", nargs="?", metavar="FLOW", help="a built-in flow's name, or a YAML file")


def main(args: argparse.Namespace) -> int:
    if not args.flow:
        flows = [
            {"name": name, "description": load_flow(path).description, "file": str(path)}
            for name, path in built_in_flows().items()
        ]
        emit(args, {"flows": flows}, table([(flow["name"], flow["description"]) for flow in flows]))
        return Exit.OK

    path = find_flow(args.flow)
    flow = load_flow(path)
    steps = [(f"  {step.id}", step.task or step.kind, "optional" * step.optional, step.title) for step in flow.steps]
    settings = [
        f"  {key} ({param.type}; {'required' if param.required else show(param.default)}{'; locked' * param.locked})"
        + (f"\n      {param.help}" if param.help else "")
        for key, param in flow.params.items()
    ]
    text = [
        f"{flow.name}: {flow.description}".rstrip(": "),
        str(path),
        "\nSteps:",
        table(steps),
        "\nSettings:",
        *settings,
    ]
    emit(args, flow.freeze() | {"file": str(path)}, "\n".join(text))
    return Exit.OK
