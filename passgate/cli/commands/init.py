"""Write passgate.yaml for this repository, and set up coding agents and git's hook. Your own files are left alone."""

from __future__ import annotations

import argparse
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

from passgate.agents.setup import AGENTS, Outcome, install
from passgate.cli.output import emit, say
from passgate.engine.flow.params import FILE_NAME
from passgate.engine.gates import guard
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError
from passgate.language import listed, t
from passgate.operations import setting_up


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target", choices=list(setting_up.targets()), help=t("default: the one that fits the files here")
    )
    parser.add_argument("--pass", dest="pass_name", metavar="PASS", help=t("the Pass to optimise"))
    parser.add_argument("--script", type=Path, help=t("the script or input that triggers the compilation or failure"))
    what = t("install this agent's hooks, MCP entry and skill; may be repeated")
    parser.add_argument("--agent", action="append", default=[], choices=list(AGENTS), help=what)
    parser.add_argument("--git-hook", action="store_true", help=t("install git's pre-commit hook"))
    parser.add_argument("--no-ask", action="store_true", help=t("at a terminal, do not offer those two"))


def main(args: argparse.Namespace) -> int:
    workspace = Workspace.around()
    if not (args.agent or args.git_hook or args.no_ask or args.json) and sys.stdin.isatty() and sys.stdout.isatty():
        _offer(args, workspace.root)
    run = next(filter(guard.is_open, guard.current_runs(workspace)), None)
    if not args.agent and not args.git_hook:
        data, text = _write_settings(args, workspace.root)
        if run:
            say(t("warning: the open run {} reads these settings too. See: {}", run.id, run.command("status")))
        emit(args, data, t("{}\nFor a coding agent: passgate init --agent {} --git-hook", text, "|".join(AGENTS)))
        return Exit.OK

    try:
        if run and not (workspace.root / FILE_NAME).exists():
            raise InputError(t("it would change the settings of the open run {}.", run.id))
        data, text = _write_settings(args, workspace.root)
    except InputError as error:
        data, text = {"file": None, "target": None}, t("No settings were written: {}", error)
    outcomes = install(workspace.root, args.agent, args.git_hook)
    emit(args, data | {"installed": list(map(asdict, outcomes))}, "\n".join([text, *map(_describe, outcomes)]))
    states = {outcome.state for outcome in outcomes}
    return Exit.REFUSED if "withheld" in states else Exit.FAILED if "left" in states else Exit.OK


def _offer(args: argparse.Namespace, root: Path) -> None:
    def ask(question: str) -> list[str]:
        print(question, end=" ", file=sys.stderr, flush=True)
        return sys.stdin.readline().lower().replace(",", " ").split()

    question = t("Install hooks, the MCP server and a skill for which agents? ({}; Enter for none)", listed(AGENTS))
    while set(names := ask(question)) - {*AGENTS, "n", "no", "none"}:
        say(t("Type some of these names: {}", " ".join(AGENTS)))
    args.agent = [name for name in names if name in AGENTS]
    if (root / ".git").exists():
        answer = ask(t("Install a git hook that keeps probes and early changes out of commits? [y/N]"))
        args.git_hook = answer in (["y"], ["yes"])


def _describe(outcome: Outcome) -> str:
    states = {"added": t("added"), "present": t("present"), "left": t("left alone"), "withheld": t("withheld")}
    line = f"{states[outcome.state]:<12}{t('{}: {}', outcome.title, outcome.file)}\n"
    return (line + textwrap.indent(outcome.message, "    ")).rstrip()


def _write_settings(args: argparse.Namespace, root: Path) -> tuple[dict[str, object], str]:
    written = setting_up.write_settings(root, args.target, args.pass_name, args.script)
    return written.json(), written.text
