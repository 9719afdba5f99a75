"""Measuring a bundle's two sources again, in a scratch copy. Its commands are a stranger's, so they need consent."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from passgate._util.resources import shipped
from passgate.analysis.timings import work
from passgate.bundles import seal
from passgate.bundles.bundle import Bundle, read, well_formed
from passgate.bundles.layout import latest_of
from passgate.bundles.recipe import Recipe, recipe_of, unpack_workload
from passgate.bundles.review import not_finished, not_holding
from passgate.bundles.sources import Sources, assemble
from passgate.engine.context import Progress
from passgate.engine.definition import Flow
from passgate.engine.flow.loader import load_flow
from passgate.engine.flow.preflight import preflight
from passgate.engine.flow.settings import parse_overrides, resolve
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.workspace import Workspace
from passgate.engine.steps import rounds
from passgate.engine.steps.driver import RunDriver
from passgate.engine.steps.intake import submit_text
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError
from passgate.language import joined, sentences, some, t
from passgate.operations.results import Result, Say
from passgate.reports.figures import percent

_FIGURES = ("gain", "low", "high", "pairs")
_CHANGED_OUTPUT = "Changed output"  # not a message
_MUCH_LESS = 0.5
"""Machines differ, so a gain is called smaller only if it is shown to be under this part of the author's."""
_EXIT_CODES = {"pass": Exit.OK, "warning": Exit.OK, "fail": Exit.FAILED, "inconclusive": Exit.REFUSED}


@dataclass
class Reproduction(Result):
    verdict: str = "inconclusive"
    reasons: list[Reason] = field(default_factory=list)
    run: str | None = None
    authenticated: bool = False
    claimed: dict[str, Any] | None = None
    measured: dict[str, Any] | None = None
    ordinary: list[dict[str, Any]] = field(default_factory=list)
    recipe: Recipe | None = None
    changed: list[str] = field(default_factory=list)
    differs_from_head: list[str] = field(default_factory=list)
    folder: Path | None = None
    """The scratch copy, if it was kept."""


def reproduce(
    path: Path,
    workspace: Workspace,
    consents: Callable[[], bool],
    say: Say,
    progress: Progress,
    *,
    keys: Sequence[seal.PublicKey] = (),
    settings: Sequence[str] = (),
    keep_in: Path | None = None,
    strict: bool = False,
) -> Reproduction:
    """`consents` is asked once all that would be run has been said, and before any of it is."""
    if not workspace.source:
        raise InputError(t("{} is in no git repository. Use a clone of the one that was changed.", workspace.root))
    if keep_in:
        keep_in.mkdir(parents=True, exist_ok=True)
    scratch, found = Path(tempfile.mkdtemp(prefix="passgate-reproduce-", dir=keep_in)).resolve(), Reproduction()
    try:
        with read(path, keys) as bundle:
            with well_formed(t("journal")):
                found.claimed, found.run, found.authenticated = _claim(bundle), bundle.run.id, bundle.authenticated
                flow = load_flow(flow_file := shipped("flows", "bundle", "reproduce.yaml"))
                flow = replace(flow, params=bundle.run.flow.params | flow.params)  # a copied flow may have more
            overrides = parse_overrides(settings, flow, scratch / "source")
            with well_formed(t("journal")):
                sources = assemble(bundle, workspace.source, scratch / "source")
                found.changed, found.differs_from_head = sources.changed, sources.differs_from_head
                found.recipe = recipe = recipe_of(bundle, flow, sources, workspace.root, overrides)
                note = _note(bundle)
                say("\n".join(map(_visible, _what_would_run(found, recipe))))
            if not consents():
                why = t(
                    "These commands, and the code that they build, came from somebody else and run with your rights."
                )
                raise Refusal([Reason("waiting", t("Nothing was run."), None, why, t("read them, then add --yes"))])
            sources.check_out(sources.base)
            with well_formed(t("journal")):
                unpack_workload(bundle, sources.root)
        with patch.dict(os.environ, recipe.environment):
            _conclude(found, _take(flow, flow_file, sources, recipe, note, say, progress))
        found.folder = scratch if keep_in or found.reasons else None
    except Refusal as refusal:
        found.reasons = refusal.reasons
    finally:
        if not found.folder:
            shutil.rmtree(scratch, ignore_errors=True)
    found.text = "\n".join(_words(found))
    found.exit_code = Exit.FAILED if strict and found.verdict == "warning" else _EXIT_CODES[found.verdict]
    return found


def _claim(bundle: Bundle) -> dict[str, Any]:
    if reasons := not_finished(bundle.run) or not_holding(RunStatus(bundle.run)):
        raise Refusal(reasons)
    report = latest_of(bundle.run.history, "perf_report")
    if not report or report.facts["gain"] is None:
        message = t("Run {} reports no gain of a Pass, so there is nothing to measure again.", bundle.run.id)
        raise Refusal([Reason("sufficient", message, command="passgate verify BUNDLE")])
    return _figures(report.facts)


def _figures(measured: dict[str, Any]) -> dict[str, Any]:
    figures = {key: (int if key == "pairs" else float)(work.claimed(measured)[key]) for key in _FIGURES}
    return figures | {"metric": "instructions"} if work.by_instructions(measured) else figures


def _note(bundle: Bundle) -> str:
    """The author's reason for other output, without which that would be a fault here."""
    history = bundle.run.history
    edits = (each for each in history.latest.values() if history.flow.by_id[each.step].kind == "edit")
    reasons = [reason for each in edits if (reason := each.facts.get("sections", {}).get(_CHANGED_OUTPUT))]
    return f"## {_CHANGED_OUTPUT}\n\n{' '.join(reasons[0].split())}\n" if reasons else ""


def _visible(line: str) -> str:
    """A character that moves or hides others could make a command read as another."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def _what_would_run(found: Reproduction, recipe: Recipe) -> Iterator[str]:
    """Whole, since a command's last words can undo the rest."""
    signer = t("It is signed by your key.") if found.authenticated else t("No signature was checked.")
    yield sentences([t("The bundle is intact, and its run {} has finished.", found.run), signer])
    yield t("Its two sources differ in: {}", some(found.changed, 20))
    yield _against_head(found) or t("The final one is your HEAD's.")
    yield t("Both would be built and run in a scratch copy, with these settings:")
    for key, value in recipe.settings.items():
        if isinstance(value, str) and "\n" in value:
            yield from (f"  {key}:", *(f"    | {line}" for line in value.rstrip("\n").split("\n")))
        else:
            yield f"  {key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
    yield from (f"  ${name}: {value}" for name, value in recipe.environment.items())
    if recipe.files:
        yield t("These files come from the bundle, where `unzip -p` shows them: {}", some(recipe.files, 20))
    yield from (t("warning: {}", remark) for remark in recipe.remarks)


def _against_head(found: Reproduction) -> str:
    names = found.differs_from_head
    return t("warning: {}", t("The bundle's final source is not your HEAD's. They differ in: {}", some(names))) * bool(
        names
    )


def _take(
    flow: Flow, file: Path, sources: Sources, recipe: Recipe, note: str, say: Say, progress: Progress
) -> RunStatus:
    """Without Prefect, as for `try`: a scratch run is nobody else's to see."""
    workspace = Workspace(sources.root)
    findings = preflight(workspace, flow, resolve(sources.root, flow, recipe.settings))
    if errors := [each.message for each in findings if each.level == "error"]:
        raise InputError(joined([t("'{}' cannot start:", flow.name), *errors], "\n  "))
    run = Run.create(workspace, flow, file, recipe.settings)

    def advance() -> RunStatus:
        with closing(RunDriver(rounds.settle(run, say), progress)) as driver:
            while (step := driver.next_step()) and not driver.gate(step):
                driver.perform(step)
        return driver.now

    with run.writer():
        if (now := advance()).state != "waiting":
            return now
        sources.check_out(sources.last)
        submit_text(run, "edit", None, note, say)
        return advance()


def _conclude(found: Reproduction, now: RunStatus) -> None:
    looks = [each.facts for each in now.step_runs if each.step.task == "measure" and each.state == "done"]
    found.measured = _figures(looks[-1]) | {key: looks[-1][key] for key in ("verdict", "result")} if looks else None
    found.ordinary = [
        row for each in now.step_runs if each.step.task == "ordinary" for row in each.facts.get("workloads", ())
    ]
    if now.state != "done":
        # A baseline that does not build here says nothing against the change.
        found.verdict = "fail" if now.state == "failed" and now.edit and now.edit.holds else "inconclusive"
        found.reasons = [replace(each, why="", command="") for each in now.reasons]
        return
    assert found.measured and found.claimed
    verdict, is_less = found.measured["verdict"], found.measured["high"] < _MUCH_LESS * found.claimed["low"]
    if verdict == "faster":
        found.verdict = "warning" if is_less else "pass"
    else:
        found.verdict = "fail" if is_less or verdict == "slower" else "inconclusive"


def _words(found: Reproduction) -> Iterator[str]:
    yield {
        "pass": t("The gain holds on this machine."),
        "warning": t("There is a gain on this machine, but it is under half of the author's."),
        "fail": t("The result does not hold on this machine."),
        "inconclusive": t(
            "The noise here hides whether the gain holds. Try a quieter machine, or a larger measure.budget."
        )
        if found.measured and not found.reasons
        else t("The gain could not be measured again."),
    }[found.verdict]
    for label, side in ((t("Here"), found.measured), (t("In the bundle"), found.measured and found.claimed)):
        if side:
            figures = (percent(side[key]) for key in ("gain", "low", "high"))
            label = t("{}, by instructions", label) if work.by_instructions(side) else label
            yield t("  {}: a gain of {} (bounds {} and {}) in {} pairs", label, *figures, side["pairs"])
    yield from (f"  {row['result']}" for row in found.ordinary)
    yield from map(str, found.reasons)
    if found.measured and found.differs_from_head:
        yield _against_head(found)
    if found.folder:
        yield t("The scratch copy is kept: {}", found.folder)
