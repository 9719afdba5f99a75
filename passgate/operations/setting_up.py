"""Writing a repository's first passgate.yaml."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from passgate import language
from passgate._util import yamlfile
from passgate._util.globs import matcher
from passgate._util.resources import shipped
from passgate._util.templating import render
from passgate.analysis.projects import Project, guess
from passgate.engine.flow.params import FILE_NAME
from passgate.engine.flow.settings import from_root
from passgate.engine.flow.settings_files import built_in_targets
from passgate.engine.source.git import fields, git
from passgate.errors import InputError
from passgate.language import clauses, listed, sentences, t
from passgate.operations.results import Result

_INPUT_FOLDERS = re.compile(r"^\w*(?:test|example|sample|bench|corpus|workload|model|input)\w*$", re.IGNORECASE)
# Where several fit, the language of the Pass decides, and then this order. Projects of every kind have a Makefile.
_GENERAL = {"cmake": (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp"), "cargo": (".rs",), "python": (".py",)}
_GENERAL["make"] = _GENERAL["cmake"]


@dataclass
class Written(Result):
    file: Path
    target: str


def targets() -> dict[str, Path]:
    """Those that describe a repository. The others are for triage, and have no settings to begin from."""
    return {name: path for name, path in built_in_targets().items() if name in _GENERAL or _has_own_form(name)}


def write_settings(root: Path, target: str | None, pass_name: str | None, script_path: Path | None) -> Written:
    file = root / FILE_NAME
    if file.exists():
        raise InputError(t("{} exists, and is left as it is. Edit it, or check it with: passgate doctor", file))
    script = from_root(script_path, root) if script_path else None
    project = Project(root, _files(root), pass_name, script)
    target = target or _recognise(project)
    guessed = asdict(guess(project, target)) if target in _GENERAL else {}
    plain = {key: guessed.pop(key, None) for key in ("programs", "installs")}
    plain |= {"tests": _quoted(guessed.pop("tests", {})), "target": target, "language": language.current()}
    values = guessed | {"pass_name": pass_name, "script": script, "command": script and shlex.join(["python3", script])}
    values["corpus"] = _test_inputs(project, target)
    form = target if _has_own_form(target) else "project"
    settings = render(f"settings/{form}.yaml.j2", **_quoted(values), **plain)
    with file.open("x", encoding="utf-8") as output:
        output.write(settings)
    doctor = "passgate doctor debug" if "debug" in yamlfile.load(targets()[target]) else "passgate doctor"
    if guessed.get("workload") and pass_name:
        text = t("Wrote {} for the target '{}'. Read its guesses, then try them with: {}", file, target, doctor)
    else:
        text = t("Wrote {} for the target '{}'. Fill it in, then check it with: {}", file, target, doctor)
    return Written(file, target, text=text)


def _quoted(values: Mapping[str, object]) -> dict[str, str]:
    """Each as it follows a colon. Unescaped, to be readable, and because YAML does not take JSON's surrogate pairs."""
    return {key: "" if each is None else f" {json.dumps(each, ensure_ascii=False)}" for key, each in values.items()}


def _has_own_form(target: str) -> bool:
    return (shipped("templates", "settings") / f"{target}.yaml.j2").exists()


def _files(root: Path) -> list[str]:
    if not (root / ".git").exists():
        return sorted(path.name for path in root.iterdir())
    return sorted(map(os.fsdecode, fields(git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))))


def _test_inputs(project: Project, target: str) -> list[str]:
    """Globs for the repository's own inputs: those that the target knows of, or else the files of the script's kind."""
    names, script = project.files, project.script
    if known := yamlfile.items(yamlfile.load(targets()[target]).get("test_inputs")):
        return [str(glob) for glob in known if any(map(matcher([str(glob)]).search, names))]
    suffix = Path(script or "").suffix
    alike = [Path(name) for name in names if suffix[1:].isalnum() and name.endswith(suffix) and name != script]
    # A compiler's own sources may look like its inputs, and so do the unit tests of one in Python.
    folders = {path.parts[0] for path in alike if len(path.parts) > 1 and _INPUT_FOLDERS.search(path.parts[0])}
    return [f"{folder}/**/*{suffix}" for folder in sorted(folders) if suffix != ".py" or "test" not in folder]


def _recognise(project: Project) -> str:
    """A target fits if the files under its `detect` are all here. `a|b` is either."""
    root, suffix = project.root, Path(project.definition.file).suffix if project.definition else None
    signs = {
        name: list(map(str, yamlfile.items(yamlfile.load(path).get("detect")))) for name, path in targets().items()
    }
    fitting = [
        name
        for name in dict.fromkeys([*_GENERAL, *signs])
        if all(any((root / file).exists() for file in sign.split("|")) for sign in signs[name])
        or (name, suffix) == ("python", ".py")
    ]
    if not fitting:
        wanted = clauses(t("{} needs {}", name, listed(files)) for name, files in signs.items() if files)
        cause = t("no built-in target fits {} ({}). Choose the nearest with --target, and adapt it.", root, wanted)
        others = t("Other flows need no init: see `passgate flows FLOW`. The targets of triage are ascend and host.")
        raise InputError(sentences([cause, others]))
    return max(fitting, key=lambda name: (name not in _GENERAL, suffix in _GENERAL.get(name, ()), len(signs[name])))
