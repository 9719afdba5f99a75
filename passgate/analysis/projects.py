"""Guessing a project's programs, tests and Pass from its files. Nothing of the project is run."""

from __future__ import annotations

import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from passgate.analysis.unittests.files import find_test_files

_SCRIPT, _PYTHON = "{{ script }}", "{{ params.python }}"
_NATIVE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp")
_NOT_THE_PRODUCT = re.compile(
    r"(?:^|/)(?:tests?|unittests?|examples?|docs?|benches|benchmarks?|third_party|vendor)/|test_"
)
_PYPTO_LOG = "The Runtime of pass"  # not a message
_MAKEFILE = re.compile(r"(?:src/)?(?:(?:GNU)?[Mm]akefile(?:\.am|\.in)?|[\w-]+\.mk)")
_MAKE_VARIABLE = re.compile(r"(?<!\$)\$(?:[({](\w+)[)}]|(\w))")
_MOST_BYTES = 2 << 20


@dataclass(frozen=True)
class Definition:
    file: str
    name: str


@dataclass
class Project:
    root: Path
    files: list[str]
    pass_name: str | None
    script: str | None

    def text(self, name: str) -> str:
        try:
            with (self.root / name).open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_MOST_BYTES)
        except OSError:
            return ""

    def toml(self, name: str) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text(name))
        except tomllib.TOMLDecodeError:  # the build will say so
            return {}

    def sources(self, *suffixes: str) -> Iterator[tuple[str, str]]:
        """The name and the text of each such file of the product."""
        for name in self.files:
            if name.endswith(suffixes) and name != self.script and not _NOT_THE_PRODUCT.search(name):
                yield name, self.text(name)

    @cached_property
    def definition(self) -> Definition | None:
        """The class that registers itself under the Pass's name; else a function, class or type of that name."""
        if not self.pass_name:
            return None
        whole, last = re.escape(self.pass_name), re.split(r"::|\.", self.pass_name)[-1]
        keyword = re.compile(rf"\b(?:def|fn|class|struct|enum)[ \t]+{re.escape(last)}\b")
        in_c = re.compile(rf"^(?:\w[^\n;=(]*[ *&:])?{re.escape(last)}\s*\([^;{{]*\{{", re.MULTILINE)
        registers = re.compile(rf"""^[ \t]+(?:name|NAME)\b[^=\n]*= *["']{whole}["']""", re.MULTILINE)
        found = None
        for name, text in self.sources(".py", ".rs", *_NATIVE):
            if last not in text:
                continue
            named = name.endswith(".py") and registers.search(text)
            above = re.findall(r"^(class|def) (\w+)", text[: named.start()], re.MULTILINE) if named else []
            if above and above[-1][0] == "class":
                return Definition(name, above[-1][1])
            if not found and (keyword.search(text) or (name.endswith(_NATIVE) and in_c.search(text))):
                found = Definition(name, self.pass_name)
        return found


@dataclass
class Guess:
    """None leaves a setting to the target, or to the user."""

    programs: list[str] = field(default_factory=list)
    workload: list[str] | None = None
    tests: dict[str, object] = field(default_factory=dict)
    reader: str = "function"
    function: str | None = None
    python: str | None = None
    where: str | None = None
    installs: bool = True


def guess(project: Project, target: str) -> Guess:
    found = {"python": _python, "cargo": _cargo, "make": _make, "cmake": _cmake}[target](project)
    folder = project.root.name.lower()
    # First a driver of Passes, as mlir-opt is; then the program that the project is named after.
    found.programs.sort(key=lambda name: (not name.endswith("-opt"), not folder.startswith(Path(name).name.lower())))
    if project.script and project.script.endswith(".sh"):
        found.workload = ["sh", _SCRIPT]
    elif not found.workload and found.programs and project.script:
        found.workload = [found.programs[0], _SCRIPT]
    if target in ("cmake", "make") and any(_PYPTO_LOG in text for _, text in project.sources(*_NATIVE)):
        found.reader = "pypto"
    elif not project.definition:
        found.reader = "process"
    elif project.definition.name != project.pass_name:
        found.function = project.definition.name
    return found


def _python(project: Project) -> Guess:
    settings = project.toml("pyproject.toml")
    declared = [
        *settings.get("project", {}).get("scripts", ()),
        *settings.get("tool", {}).get("poetry", {}).get("scripts", ()),
    ]
    for name in ("setup.py", "setup.cfg"):
        declared += re.findall(r"([\w.-]+) *= *[\w.]+:\w+", project.text(name).partition("console_scripts")[2])
    found = Guess(list(dict.fromkeys(declared)), tests=_with_lit(project))
    in_project = (f"{folder}/bin/python" for folder in (".venv", "venv", "env"))
    found.python = next((name for name in in_project if os.access(project.root / name, os.X_OK)), "python3")

    paths = [PurePosixPath(name.removeprefix("src/")) for name in project.files if name != project.script]
    modules = {path.parts[0].removesuffix(".py") for path in paths if path.suffix == ".py"}
    is_python = (project.script or "").endswith(".py")
    imported = re.findall(r"^\s*(?:from|import) (\w+)", project.text(project.script or "") * is_python, re.MULTILINE)
    if modules.intersection(imported):
        found.workload = [_PYTHON, _SCRIPT]
    elif not declared and project.script:
        runnable = [path.parts[0] for path in paths if path.parts[1:] == ("__main__.py",)]
        runnable += [name[:-3] for name, text in project.sources(".py") if "/" not in name and "__main__" in text]
        runnable = [name for name in runnable if name != "setup"]
        found.workload = (
            [_PYTHON, "-m", runnable[0], _SCRIPT] if runnable else [_PYTHON, _SCRIPT] if is_python else None
        )
    return found


def _with_lit(project: Project) -> dict[str, object]:
    """Where a project has lit's tests of the Pass, those are its tests. The target's own runner is pytest."""
    for name in project.files:
        folder = PurePosixPath(name).parent
        is_suite = PurePosixPath(name).name in ("lit.cfg", "lit.cfg.py")
        if is_suite and find_test_files(project.root, "lit", project.pass_name or "", [f"/{folder}/"], project.files):
            return {"runner": "lit", "command": f"lit -v ${{PASSGATE_FILTER:-{shlex.quote(str(folder))}}}"}
    return {}


def _cargo(project: Project) -> Guess:
    programs: list[str] = []
    for manifest in (name for name in project.files if PurePosixPath(name).name == "Cargo.toml"):
        settings, folder = project.toml(manifest), manifest.removesuffix("Cargo.toml")
        if _NOT_THE_PRODUCT.search(manifest) or not (package := settings.get("package", {}).get("name")):
            continue
        listed = settings.get("bin", [])
        programs += [each["name"] for each in listed if "name" in each]
        if f"{folder}src/main.rs" in project.files and all(each.get("path") != "src/main.rs" for each in listed):
            programs.append(package)
        inside = re.compile(rf"{re.escape(folder)}src/bin/([^/]+?)(?:/main)?\.rs")
        programs += [match[1] for match in map(inside.fullmatch, project.files) if match]
    return Guess(list(dict.fromkeys(programs)), where=None if (project.root / "Cargo.lock").exists() else "copy")


def _cmake(project: Project) -> Guess:
    programs = []
    for _, text in project.sources("CMakeLists.txt"):
        own = re.search(r"(?i)\bproject\s*\(\s*([\w.+-]+)", text)
        text = text.replace("${PROJECT_NAME}", own[1]) if own else text
        programs += re.findall(r"(?im)^\s*add_executable\s*\(\s*([\w.+-]+)[\s)]", text)
    has_gtest = any("gtest" in project.text(name).lower() for name in project.files if name.endswith("CMakeLists.txt"))
    programs = [name for name in dict.fromkeys(programs) if "test" not in name.lower()]
    installs = any(re.search(r"(?i)install\w*\s*\(", text) for _, text in project.sources("CMakeLists.txt", ".cmake"))
    tests = {} if has_gtest else {"runner": "other", "exit_code": True}
    return Guess(programs, tests=tests, installs=installs)


def _make(project: Project) -> Guess:
    names = sorted(filter(_MAKEFILE.fullmatch, project.files), key=lambda name: (name.count("/"), "." in name))
    text = "\n".join(map(project.text, names)).replace("\\\n", " ")
    text = text.replace("@EXEEXT@", "").replace("@PROG_EXT@", "").replace("@OBJEXT@", "o")  # as ./configure would
    values = dict(reversed(re.findall(r"(?m)^(\w+)[ \t]*[:?]*=[ \t]*([^#\n]*)", text)))
    for _ in range(3):
        text = _MAKE_VARIABLE.sub(lambda use: values.get(use[1] or use[2], "").strip()[:200], text)
    rules = re.findall(r"(?m)^([^\s:=#][^:=\n]*)::?(?!=)([^\n]*)((?:\n\t[^\n]*)*)", text)
    candidates = " ".join(re.findall(r"(?m)^bin_PROGRAMS\s*\+?=(.*)", text)).split()
    for targets, needs, recipe in rules:
        outputs = re.findall(r"\s-o\s*(\S+)", recipe) or ["$@"] * (not recipe and bool(re.search(r"\.[oc]\b", needs)))
        candidates += [targets.split()[0] if name == "$@" else name for name in outputs]
    plain = (name for name in candidates if re.fullmatch(r"(?:[\w.-]+/)*[\w+-]+", name) and "test" not in name)
    # bin/ and src/ are on the workload's PATH.
    programs = [re.sub(r"^(?:\./|bin/|src/)+", "", name) for name in plain if name != "all"]
    programs = [f"{{{{ install_dir }}}}/{name}" if "/" in name else name for name in dict.fromkeys(programs)]
    at_top = "\n".join(project.text(name) for name in names if "/" not in name).replace("\\\n", " ")
    goals = " ".join(re.findall(r"(?m)^(\w[^:=\n]*):(?!:?=)", at_top)).split() + ["check"] * ("bin_PROGRAMS" in text)
    goal = next((name for name in ("check", "test", "tests") if name in goals), None)
    return Guess(programs, tests={"command": goal and f"make {goal}"})
