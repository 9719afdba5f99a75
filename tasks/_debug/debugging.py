"""Building the source and running one of the debug flow's commands, with proof of which libraries it loaded."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from passgate.analysis.binaries import loaded
from passgate.analysis.failures.repeats import passes_needed
from passgate.analysis.failures.signature import Failure, compile_pattern
from passgate.errors import InputError, ToolError
from passgate.language import phrase, t
from passgate.searches.bisect.failure import failure_after
from passgate.task import Context, Param, Setup, SetupCheck, StepRun, from_root

from .._judging import mistakes
from .named_files import scripts
from .recorded_logs import BUILD_LOG

Facts = dict[str, Any]
REPRODUCTION = Param("step", required=True, help=phrase("The step that reproduced the failure."))


@dataclass
class BuiltSource:
    """The source, built, and what its runs have loaded so far."""

    context: Context
    built: dict[str, str] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    stale: dict[str, str] = field(default_factory=dict)
    """Each old copy that was loaded, with the built library that it stands in for."""

    def build(self) -> None:
        context = self.context
        _make(context)
        paths = (path for glob in context.params["debug.libraries"] for path in _matching(context.cwd, glob))
        digests = {from_root(path, context.cwd): context.repository.digests.file(path.resolve()) for path in paths}
        self.built = {name: digest for name, digest in digests.items() if digest}

    def run(
        self, key: str, log: Path, *, limit: float, pattern: str = "", switches: dict[str, str] | None = None
    ) -> Failure | None:
        """Run the command that this setting holds, once."""
        context, command = self.context, self.context.params[key]
        chosen = context.params["debug.env"] | (switches or {})
        # Buffered output is lost in a crash or a hang, and a cached module can outlive a same-size edit.
        env: dict[str, str | None] = {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        env |= context.variables(command) | {name: value or None for name, value in chosen.items()}
        log.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(prefix="passgate-") as account:
            env |= loaded.tracing(Path(account)) if self.built else {}
            outcome = context.execute(context.argv(command), env=env, log=log, limit=limit)
            self._note_loaded(loaded.read_loaded(Path(account), context.cwd, context.env.get("PATH", "")))
        return failure_after(outcome, log, pattern, context.cwd, context.repository.root, context.out)

    def reproduce(self, log: Path, switches: dict[str, str] | None = None) -> Failure | None:
        params = self.context.params
        pattern = params["debug.pattern"] or ""
        return self.run("debug.command", log, limit=params["debug.timeout"], pattern=pattern, switches=switches)

    def until_it_fails(self, reproduction: StepRun, once: Callable[[], Failure | None]) -> tuple[int, Failure | None]:
        """The runs that it took to see a failure, or to say that none shows; and the failure."""
        always = reproduction.facts["failed"] == reproduction.facts["runs"]
        most = 1 if always else passes_for(self.context, reproduction)
        runs, failure = 0, None
        while not failure and not self.stale and runs < most:
            runs, failure = runs + 1, once()
        return runs, failure

    def _note_loaded(self, files: list[Path]) -> None:
        cwd, digest = self.context.cwd, self.context.repository.digests.file
        found = loaded.match(files, cwd, self.built, lambda path: digest(path.resolve()))
        self.used.update(found.used)
        by_name = {Path(name).name: name for name in self.built}
        for path in found.foreign_copies:
            self.stale[from_root(path, cwd)] = by_name.get(path.name) or by_name[path.resolve().name]

    def facts(self) -> dict[str, Any]:
        stale = [t("{} (built: {})", copy, name) for copy, name in self.stale.items()]
        return {"libraries": self.built, "loaded": sorted(self.used), "stale": stale}


def _make(context: Context) -> None:
    for key in ("debug.build", "debug.install"):
        if command := context.params[key]:
            log, limit = context.out / BUILD_LOG, context.params["debug.job_timeout"]
            outcome = context.execute(context.argv(command), env=context.variables(command), log=log, limit=limit)
            if not outcome.ok:
                raise context.failure(key, outcome, log)


def install_again(context: Context) -> None:
    """Installing from a copy may have replaced the user's own installation, so that is made again."""
    copy, context.cwd = context.cwd, context.repository.root
    try:
        if context.params["debug.install"]:
            _make(context)
    except ToolError as error:
        context.progress.say(t("The working tree could not be built and installed again: {}", error))
    finally:
        context.cwd = copy


def with_build(task: Callable[[Context, BuiltSource], Facts]) -> Callable[[Context], Facts]:
    """Give a task the built source, and add what it loaded to its facts."""

    def run(context: Context) -> Facts:
        source = BuiltSource(context)
        try:
            source.build()
            return task(context, source) | source.facts()
        finally:
            if context.cwd != context.repository.root:
                install_again(context)

    return run


def _matching(folder: Path, glob: str) -> list[Path]:
    base = Path(Path(glob).anchor) if Path(glob).is_absolute() else folder
    try:
        return sorted(path for path in base.glob(glob.lstrip("/")) if path.is_file())
    except ValueError as error:
        raise InputError(t("debug.libraries: '{}' is not a glob ({}). Fix it.", glob, error)) from error


def describe(failure: Failure | None) -> dict[str, Any]:
    """A failure as facts."""
    if not failure:
        return {"failure": None, "signature": None, "how": ""}
    return {"failure": asdict(failure), "signature": failure.id, "how": failure.describe()}


def script_digests(context: Context) -> dict[str, str]:
    """Of the scripts that the failing command names."""
    repository = context.repository
    paths = scripts(context.params["debug.command"], repository.root)
    return {name: digest for name, path in paths.items() if (digest := repository.digests.file(path.resolve()))}


def passes_for(context: Context, reproduction: StepRun) -> int:
    """How many passes in a row are too many to be luck."""
    return passes_needed(reproduction.facts["failed"], reproduction.facts["runs"], context.params["debug.confidence"])


def check_settings(setup: Setup) -> Iterator[SetupCheck]:
    for key in ("debug.build", "debug.install", "debug.command", "debug.job", "debug.test"):
        yield from setup.command(key, may_be_built=key != "debug.build")
    yield from mistakes(setup, "debug.pattern", lambda pattern: compile_pattern(pattern or ""))
