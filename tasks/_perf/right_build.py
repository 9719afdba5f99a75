"""Proof that a command ran the build that it was meant to, and not another copy or the working tree."""

from __future__ import annotations

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.analysis.binaries import loaded, opened
from passgate.language import t
from passgate.task import Context, StepRun, walk

from .building import INSTALL

_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".rb", ".pl", ".pm", ".lua", ".tcl")


@dataclass
class Proof:
    """Its findings are filled in once the command has ended."""

    env: dict[str, str]
    """The variables that the command needs for it."""
    used: list[str] = field(default_factory=list)
    """The build's programs and libraries that were loaded; with none, its Python packages that were read."""
    files: list[Path] = field(default_factory=list)
    """All programs and libraries that were loaded."""
    nothing_used: str | None = None
    other_copy: str | None = None


@contextmanager
def proving(context: Context, build: StepRun | None, folder: Path, env: Mapping[str, str | None]) -> Iterator[Proof]:
    """Run the command within this. `folder` is its own, and what it loads from there does not count."""
    install = build.dir / INSTALL if build and build.dir else None
    installed = [Path(path) for _, path in walk(str(install))] if install else []
    copies = _copies_in_the_source(context, installed)
    with TemporaryDirectory(dir=folder) as account, ExitStack() as watches:
        of_build = watches.enter_context(opened.watching({path.parent for path in installed}))
        of_source = watches.enter_context(opened.watching({path.parent for path in copies}))
        proof = Proof(loaded.tracing(Path(account)))
        yield proof
        watches.close()
        files = loaded.read_loaded(Path(account), context.cwd, env.get("PATH") or context.env.get("PATH", ""))
    files = proof.files = [path for path in files if not path.is_relative_to(folder)]
    if not build or not install:
        if not context.step_run.step.args.get("timings"):  # a profiler's own libraries are not the compiler's
            for path in files:  # with no source to speak for, the evidence speaks for these
                context.input(str(path))
        return

    found = loaded.match(files, install, build.facts["binaries"], context.repository.digests.file)
    if found.foreign_copies:
        proof.other_copy = t("loaded {}, and not this build's copy in {}.", found.foreign_copies[0], install)
    elif of_build.complete and (script := _run_from_the_source(context, copies, of_source.files, of_build.files)):
        proof.other_copy = t(
            "read {} from the working tree, and not this build's copy in {}, so baseline and candidate would run the "
            "same code. Python looks in the current folder first, unless PYTHONSAFEPATH=1 is set. If the file is no "
            "part of the compiler, name it under workload.inputs.",
            script.relative_to(context.cwd),
            install,
        )
    opened_code = _less_packaging(of_build.files, install)
    modules = {path.relative_to(install).parts[0] for path in opened_code if path.suffix == ".py"}
    proof.used = found.used or sorted(modules)
    # A Python package need not load each of its extension modules.
    if not found.used and found.observable and (context.params["build.debug"] or not opened_code):
        proof.nothing_used = t("loaded no program or library of this build, in {}.", install)
    elif not found.used and of_build.complete and not opened_code:
        proof.nothing_used = t("opened no file of this build, in {}.", install)


def _less_packaging(files: set[Path], install: Path) -> set[Path]:
    """What pip writes beside a package is opened even if the package is then imported from elsewhere."""
    if not (beside := list(install.glob("*.dist-info"))):
        return files
    return {path for path in files if not any(map(path.is_relative_to, (*beside, install / "bin")))}


def _copies_in_the_source(context: Context, installed: list[Path]) -> dict[Path, list[Path]]:
    """The source's scripts, each with the installed files of its name."""
    by_name = defaultdict(list)
    for path in installed:
        if path.suffix in _SCRIPTS or (not path.suffix and os.access(path, os.X_OK)):
            by_name[path.name].append(path)
    names = context.repository.files(context.tree) if by_name else ()
    return {context.cwd / name: same for name in names if (same := by_name.get(name.rpartition("/")[2]))}


def _run_from_the_source(
    context: Context, copies: dict[Path, list[Path]], of_source: set[Path], of_build: set[Path]
) -> Path | None:
    named = [context.params["workload.script"], *context.params["workload.inputs"]]
    for script in sorted(of_source & copies.keys()):
        if not script.is_file() or any(script.is_relative_to(context.cwd / name) for name in named if name):
            continue
        same = [
            copy
            for copy in copies[script]
            if copy.parent.name == script.parent.name or (script.stat().st_size and filecmp.cmp(copy, script, False))
        ]
        if same and of_build.isdisjoint(same):
            return script
    return None
