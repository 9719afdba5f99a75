"""Write passgate.yaml for this repository, with the target that fits it. An existing file is left alone."""

from __future__ import annotations

import argparse
import json
import shlex
from pathlib import Path

from passgate import yamlfile
from passgate.cli.output import emit
from passgate.engine.settings import FILE_NAME, from_root
from passgate.engine.settings_files import built_in_targets
from passgate.engine.workspace import Workspace
from passgate.errors import Exit, InputError
from passgate.resources import shipped
from passgate.templating import render


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", choices=list(_targets()), help="default: the one that fits the files here")
    parser.add_argument("--pass", dest="pass_name", metavar="PASS", help="the Pass to optimise")
    parser.add_argument("--script", type=Path, help="the script or input file that triggers the compilation or failure")


def main(args: argparse.Namespace) -> int:
    root = Workspace.around().root
    file = root / FILE_NAME
    if file.exists():
        raise InputError(f"{file} exists, and is left as it is. Edit it, or check it with: passgate doctor")
    target = args.target or _recognise(root)
    script = args.script and from_root(args.script, root)
    values = {"pass_name": args.pass_name, "script": script, "command": script and shlex.join(["python3", script])}
    settings = render(f"settings/{target}.yaml.j2", **{name: _quoted(text) for name, text in values.items()})
    with file.open("x", encoding="utf-8") as output:
        output.write(settings)
    doctor = "passgate doctor debug" if "debug" in yamlfile.load(_targets()[target]) else "passgate doctor"
    text = f"Wrote {file} for the target '{target}'. Fill it in, then check it with: {doctor}"
    emit(args, {"file": str(file), "target": target}, text)
    return Exit.OK


def _targets() -> dict[str, Path]:
    """Those that describe a repository. The others are for triage, and have no settings to begin from."""
    folder = shipped("templates", "settings")
    return {name: path for name, path in built_in_targets().items() if (folder / f"{name}.yaml.j2").exists()}


def _quoted(text: str | None) -> str:
    """Unescaped, to be readable, and because YAML does not take JSON's surrogate pairs."""
    return json.dumps(text, ensure_ascii=False) if text else ""


def _recognise(root: Path) -> str:
    """The target whose telltale files are all here; of several, the one with the most."""
    signs = {name: yamlfile.items(yamlfile.load(path).get("detect")) for name, path in _targets().items()}
    fitting = [name for name, files in signs.items() if files and all((root / str(file)).exists() for file in files)]
    if not fitting:
        wanted = "; ".join(f"{name} has {' and '.join(map(str, files))}" for name, files in signs.items() if files)
        raise InputError(f"no built-in target fits {root} ({wanted}). Choose the nearest with --target, and adapt it.")
    return max(fitting, key=lambda name: len(signs[name]))
