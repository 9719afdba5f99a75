"""Write passgate.yaml for this repository, and set up coding agents and git's hook. Your own files are left alone."""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

from passgate import language
from passgate._util import yamlfile
from passgate._util.globs import matcher
from passgate._util.resources import shipped
from passgate._util.templating import render
from passgate.agents.setup import AGENTS, Outcome, install
from passgate.cli.output import emit, say
from passgate.engine.flow.params import FILE_NAME
from passgate.engine.flow.settings import from_root
from passgate.engine.flow.settings_files import built_in_targets
from passgate.engine.gates import guard
from passgate.engine.source.git import fields, git
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError
from passgate.language import clauses, listed, sentences, t

_INPUT_FOLDERS = re.compile(r"^\w*(?:test|example|sample|bench|corpus|workload|model|input)\w*$", re.IGNORECASE)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", choices=list(_targets()), help=t("default: the one that fits the files here"))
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
    file = root / FILE_NAME
    if file.exists():
        raise InputError(t("{} exists, and is left as it is. Edit it, or check it with: passgate doctor", file))
    target = args.target or _recognise(root)
    script = args.script and from_root(args.script, root)
    values = {"pass_name": args.pass_name, "script": script, "command": script and shlex.join(["python3", script])}
    # Unescaped, to be readable, and because YAML does not take JSON's surrogate pairs.
    quoted = {name: f" {json.dumps(text, ensure_ascii=False)}" if text else "" for name, text in values.items()}
    corpus = json.dumps(_test_inputs(root, target, script), ensure_ascii=False)
    settings = render(f"settings/{target}.yaml.j2", **quoted, corpus=corpus, language=language.current())
    with file.open("x", encoding="utf-8") as output:
        output.write(settings)
    doctor = "passgate doctor debug" if "debug" in yamlfile.load(_targets()[target]) else "passgate doctor"
    text = t("Wrote {} for the target '{}'. Fill it in, then check it with: {}", file, target, doctor)
    return {"file": str(file), "target": target}, text


def _test_inputs(root: Path, target: str, script: str | None) -> list[str]:
    """Globs for the repository's own inputs: those that the target knows of, or else the files of the script's kind."""
    names = [os.fsdecode(name) for name in fields(git(root, "ls-files", "-z"))] if (root / ".git").exists() else []
    if known := yamlfile.items(yamlfile.load(_targets()[target]).get("test_inputs")):
        return [str(glob) for glob in known if any(map(matcher([str(glob)]).search, names))]
    suffix = Path(script or "").suffix
    alike = [Path(name) for name in names if suffix[1:].isalnum() and name.endswith(suffix) and name != script]
    # A C compiler's own sources look like its inputs.
    folders = {path.parts[0] for path in alike if len(path.parts) > 1 and _INPUT_FOLDERS.search(path.parts[0])}
    return [f"{folder}/**/*{suffix}" for folder in sorted(folders)]


def _targets() -> dict[str, Path]:
    """Those that describe a repository. The others are for triage, and have no settings to begin from."""
    folder = shipped("templates", "settings")
    return {name: path for name, path in built_in_targets().items() if (folder / f"{name}.yaml.j2").exists()}


def _recognise(root: Path) -> str:
    """The target whose files under `detect` are all here; of several, the one with the most."""
    signs = {name: yamlfile.items(yamlfile.load(path).get("detect")) for name, path in _targets().items()}
    fitting = [name for name, files in signs.items() if files and all((root / str(file)).exists() for file in files)]
    if not fitting:
        wanted = clauses(t("{} needs {}", name, listed(files)) for name, files in signs.items() if files)
        cause = t("no built-in target fits {} ({}). Choose the nearest with --target, and adapt it.", root, wanted)
        others = t("Other flows need no init: see `passgate flows FLOW`. The targets of triage are ascend and host.")
        raise InputError(sentences([cause, others]))
    return max(fitting, key=lambda name: len(signs[name]))
