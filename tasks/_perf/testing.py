"""One run of the tests' command."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from passgate.analysis.binaries import loaded
from passgate.analysis.unittests.results import Results, read_results
from passgate.errors import ToolError
from passgate.language import t
from passgate.task import LOG, Context, fault_of_machine, machine_failed

from .building import build_folder

_MOST_PROGRAMS = 200


@dataclass(frozen=True)
class TestRun:
    results: Results
    programs: dict[str, str | None]
    """The digest of each program and library that it loaded from the repository or the build folder."""


def run_tests(context: Context, selection: str, folder: Path, *, may_narrow: bool = False) -> TestRun:
    """With `may_narrow`, a problem may propose another filter as its way on."""
    xml, log = folder / "results", folder / LOG
    xml.mkdir(parents=True)
    with build_folder(context, "Release") as variables, TemporaryDirectory(prefix="passgate-") as account:
        argv, env = tests_invocation(context, variables, selection, xml)
        outcome = context.execute(argv, env=env | loaded.tracing(Path(account)), log=log)
        results = read_results([log, xml], selection if may_narrow else None)
        if not outcome.ok and (not results.failed or machine_failed(asdict(outcome), "")):
            raise context.failure(t("The tests' command"), outcome, log)
        if not outcome.ok and (fault := _fault_of_machine(log)):
            raise ToolError(t("The machine failed during the tests, so they prove nothing. {} says: {}", log, fault))
        files = loaded.read_loaded(Path(account), context.cwd, context.env.get("PATH", ""))
    own = [path for path in files if path.is_relative_to(context.cwd)][:_MOST_PROGRAMS]
    digest = context.repository.digests.file
    return TestRun(results, {str(path.relative_to(context.cwd)): digest(path) for path in own})


def tests_invocation(
    context: Context, build: dict[str, Any], selection: str, results: Path
) -> tuple[list[str], dict[str, str | None]]:
    """`build` is what `build_folder` gives."""
    command = context.params["tests.command"]
    variables: dict[str, Any] = build | {"filter": selection, "results": results}
    env = only_these_tests(context, selection) | context.variables(command, **variables)
    return context.argv(command, **variables), env


def only_these_tests(context: Context, selection: str) -> dict[str, str | None]:
    """gtest's variables. Inherited sharding or fail-fast would quietly leave tests out."""
    return {**{name: None for name in context.env if name.startswith("GTEST_")}, "GTEST_FILTER": selection}


def _fault_of_machine(log: Path) -> str | None:
    with log.open(errors="replace") as lines:
        return next(filter(None, map(fault_of_machine, lines)), None)
