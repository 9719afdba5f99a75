"""What `doctor` tries before a long build: its first seconds, in a folder that is then deleted."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from passgate.analysis.binaries.elf import is_loadable
from passgate.analysis.timers import native
from passgate.analysis.timers.inlining import inlined_advice
from passgate.errors import ToolError
from passgate.language import joined, sentences, t
from passgate.task import Repository, Setup, SetupCheck, some, tail, walk

from . import source_copies
from .compiler_flags import with_flags
from .timers import timed_function
from .workload_checks import has_only_stdout, how_to_give_output, may_print_nothing
from .workload_sizes import working_size

_WORKLOAD_SECONDS = 10


def try_build(setup: Setup) -> Iterator[SetupCheck]:
    has_result = yield from _try_build(setup)
    if setup.params["build.trial"] and not has_result and has_only_stdout(setup):
        yield may_print_nothing()


def _try_build(setup: Setup) -> Generator[SetupCheck, None, bool]:
    """Returns whether the workload's result needs no more words: it was seen, or an error comes first."""
    params, limit = setup.params, setup.params["build.trial"]
    in_copy = params["build.where"] != "source"
    # A build that is stopped must leave nothing half written in a folder that lasts.
    if not limit or not (in_copy or setup.mentions(str(params["build.command"]), "build_dir")):
        return False
    with TemporaryDirectory(prefix="passgate-") as scratch:
        folder, install, log = Path(scratch, "build"), Path(scratch, "install"), Path(scratch, "build.log")
        folder.mkdir()
        install.mkdir()
        jobs = params["jobs"] or len(os.sched_getaffinity(0))
        values: dict[str, Any] = {"build_type": "Release", "build_dir": folder, "install_dir": install, "jobs": jobs}
        env = {"PATH": with_flags("Release", folder, setup.root, os.environ)} if params["build.add_flags"] else {}
        if in_copy:
            repository = Repository(setup.root)
            files = source_copies.ignored_inputs(repository) if params["build.where"] == "copy" else {}
            files |= {name: setup.root / name for name in repository.working_files()}
            source_copies.update(folder, files, lambda _: None)
            values["python"] = source_copies.python_from(setup.root, params["python"]) or params["python"]
        for key in ("build.command", "build.install"):
            if not params[key] or (key == "build.install" and params["build.product"]):
                continue
            outcome = setup.attempt(key, folder if in_copy else setup.root, log, limit, env, **values)
            if outcome.ending == "timeout":
                yield setup.ok(t("A trial of the build ran for {:g} s without an error, and was stopped.", limit))
                return False
            if not outcome.ok:
                yield _failure(setup, t("In a trial, {} {}. Fix it, or what it needs.", key, outcome.describe()), log)
                return True
        if in_copy and not params["build.install"] and not any(install.iterdir()):
            source_copies.install_what_was_made(folder, install)
        yield setup.ok(t("A trial of the build passed."))
        if not any(install.iterdir()):
            return False
        yield from _try_timer(setup, install)
        return (yield from _try_workload(setup, install))


def _try_timer(setup: Setup, install: Path) -> Iterator[SetupCheck]:
    files = [Path(path) for _, path in walk(str(install))]
    if not (function := timed_function(setup.params)) or any(file.suffix == ".py" for file in files):
        return
    binaries = list(filter(is_loadable, files))
    is_absent = all(native.find(path, function) == native.Found() for path in binaries)
    if is_absent and (advice := inlined_advice(function, binaries)):
        yield setup.error(advice)


def _failure(setup: Setup, message: str, log: Path) -> SetupCheck:
    return setup.error(joined([message, *(tail(log, 8).splitlines() if log.exists() else ())], "\n    "))


def _try_workload(setup: Setup, install: Path) -> Generator[SetupCheck, None, bool]:
    params, log = setup.params, install.with_name("workload.log")
    names: dict[str, Any] = {name: install.with_name(name) for name in ("logs", "output")}
    for folder in names.values():
        folder.mkdir()
    script = setup.root / Path(params["workload.script"]).expanduser() if params["workload.script"] else ""
    names = {name: str(path) for name, path in (names | {"install_dir": install, "script": script}).items()}
    names["size"] = working_size(params) or ""
    names["args"] = setup.expand(params["workload.args"], **names, env=dict(os.environ))
    env = {"PYTHONDONTWRITEBYTECODE": "1"} | setup.expand(params["workload.env"], **names, env=dict(os.environ))
    programs = sorted(name for name, path in walk(str(install)) if os.access(path, os.X_OK))
    built = t("The build's programs are: {}.", some(programs, 10)) if programs else ""
    repository = Repository(setup.root)
    before = set(repository.working_files())
    try:
        outcome = setup.attempt("workload.command", setup.root, log, _WORKLOAD_SECONDS, env, **names)
    except ToolError as error:
        yield setup.error(sentences([t("{}: {}", "workload.command", error), built]))
        return True
    if written := sorted(set(repository.working_files()) - before):
        why = t("The workload wrote into the source, which a run does not allow. Delete {}.", some(written, 10))
        yield setup.error(sentences([why, how_to_give_output()]))
    if outcome.ending == "timeout":
        yield setup.ok(t("The workload ran for {} s without an error, and was stopped.", _WORKLOAD_SECONDS))
    elif outcome.ok:
        yield setup.ok(t("The workload ran, in {:.1f} s.", outcome.seconds))
    else:
        failed = t("In a trial, {} {}. Fix it, or what it needs.", "workload.command", outcome.describe())
        yield _failure(setup, sentences([failed, built]), log)
    return bool(written or log.stat().st_size or any(Path(names["output"]).iterdir()))
