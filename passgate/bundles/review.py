"""The merge check: whether a bundle's run vouches for a commit, on the reviewer's terms."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from passgate.bundles import layout
from passgate.bundles.bundle import Bundle, well_formed
from passgate.bundles.listings import SUBMODULE, Listing, differing, listing, spelt, split
from passgate.engine.definition import Flow
from passgate.engine.flow.settings import parse_overrides
from passgate.engine.gates import verify
from passgate.engine.gates.rejections import second_tries
from passgate.engine.gates.rules import show
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason
from passgate.engine.source.git import git
from passgate.engine.source.scope import Scope
from passgate.engine.source.snapshots import Source
from passgate.engine.source.workspace import Workspace
from passgate.engine.store import secrecy
from passgate.errors import InputError
from passgate.masking import store
from passgate.masking.finding import swap_in

_AGAIN = "ask for a run on this source"


@dataclass(frozen=True)
class Terms:
    commit: str | None = None
    """None stands for the working tree."""
    base: str | None = None
    flow: Flow | None = None
    expected: Sequence[str] = ()
    """Settings, as KEY=VALUE."""
    strict: bool = False


@dataclass(frozen=True)
class Skip:
    step: str
    round: int
    why: str
    by_hand: bool
    """Somebody chose it, as against the flow's own `when`."""


@dataclass
class Findings:
    run: str
    flow: str
    reasons: list[Reason] = field(default_factory=list)
    """Why the run does not vouch for the commit; none if it does."""
    result: str | None = None
    source: str | None = None
    base: str | None = None
    commit: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that are not the flow's defaults."""
    earlier_settings: dict[str, list[Any]] = field(default_factory=dict)
    """Other values that settings had in earlier rounds, which stay judged by them."""
    overrides: dict[str, Any] = field(default_factory=dict)
    """What was given with --set."""
    warnings: list[Reason] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    uncovered: list[str] = field(default_factory=list)
    """The commit's files that were not source to the run."""
    uncovered_changed: list[str] | None = None
    """Such files that differ from the base's; None if that is not known."""


def review(bundle: Bundle, workspace: Workspace, terms: Terms) -> Findings:
    run = bundle.run
    if (terms.commit, terms.base) != (None, None) and not workspace.source:
        raise InputError(f"--commit and --base need a git repository, and {workspace.root} is in none.")
    found = Findings(run.id, run.flow.name, base=run.history.base, overrides=run.history.overrides)
    if bundle.signed_by is not None and not bundle.authenticated:
        message = "It carries a signature, which was not checked."
        found.reasons.append(Reason("intact", message, why="Anybody can sign.", command="add --key PUBLIC"))
    if not run.history.finished:
        ending = "was aborted" if run.history.aborted else "had not finished when it was packed"
        found.reasons.append(Reason("recorded", f"Run {run.id} {ending}.", command="ask for a finished run"))
        return found
    with well_formed("journal"):
        if terms.flow and _comparable(terms.flow) != _comparable(run.flow):  # its conditions are then not looked at
            found.reasons.append(_other_flow(_comparable(run.flow), _comparable(terms.flow)))
            return found
        status, scope = RunStatus(run), run.scope
        scope.select([b"."])  # its globs are compiled at their first use
        if status.state != "done":
            found.reasons += [
                Reason(each.rule, each.message, each.step, each.why, _AGAIN, each.files) for each in status.reasons
            ] or [Reason("recorded", f"Not every step of run {run.id} holds.", command=_AGAIN)]
            return found
        _describe(status, found)
    found.reasons += _unexpected(run.flow, found, workspace, terms.expected)
    _compare_source(bundle, workspace, scope, terms, found)
    found.reasons += verify.changed_inputs(status, workspace, terms.commit)
    found.reasons += verify.moved_submodules(run, workspace, terms.commit)
    if terms.strict:
        found.reasons += _shortfalls(found)
    return found


def _comparable(flow: Flow) -> Flow:
    """A bundle does not say what a secret was, only where."""
    return Flow.thaw(store.unreferenced(secrecy.flow_without_secrets(flow.freeze(), secrecy.blank)))


def _without_secrets(key: str, value: Any) -> Any:
    return store.unreferenced(swap_in(value, secrecy.blank, key))


def _other_flow(taken: Flow, wanted: Flow) -> Reason:
    parts = [
        f"{kind} {name}"
        for kind, one, other in (("step", taken.by_id, wanted.by_id), ("setting", taken.params, wanted.params))
        for name in {**one, **other}
        if one.get(name) != other.get(name)
    ]
    message = f"The run took another flow, '{taken.name}', and not '{wanted.name}'."
    if taken.name == wanted.name:
        message = f"The run's flow is called '{taken.name}', but is not the one that you named. They differ in:"
        parts = parts or ["the description, or the order of the steps"]
    way_on = "ask for a run of that flow, made with this release of passgate"
    return Reason("settings", message, command=way_on, files=parts if taken.name == wanted.name else [])


def _describe(status: RunStatus, found: Findings) -> None:
    run, report = status.run, layout.reporter(status.run.history)
    found.result, found.source = report.message if report else "", status.last_source
    found.settings = {key: value for key, value in run.settings.values.items() if value != run.flow.params[key].default}
    for receipt in run.history.latest.values():
        for key, value in receipt.closed_with.items():
            if value != run.settings.values[key] and value not in found.earlier_settings.setdefault(key, []):
                found.earlier_settings[key].append(value)
    found.warnings = [warning for step_run in status.step_runs for warning in step_run.warnings]
    found.warnings += second_tries(run, status.step_runs)
    chosen = {(each.step, each.round) for each in run.history.receipts if each.outcome == "skipped"}
    found.skipped = [
        Skip(step_run.step.id, step_run.round, step_run.skipped_because, (step_run.step.id, step_run.round) in chosen)
        for step_run in status.step_runs
        if step_run.state == "skipped"
    ]


def _unexpected(flow: Flow, found: Findings, workspace: Workspace, expected: Sequence[str]) -> list[Reason]:
    reasons = []
    try:
        typed = parse_overrides(expected, flow, workspace.root)
    except InputError as error:
        raise InputError(str(error).replace("--set", "--expect", 1)) from error
    for key, wanted in typed.items():
        if key not in flow.params:
            raise InputError(f"--expect {key}: a run records a target's settings, not its name. Name those.")
        had = [found.settings.get(key, flow.params[key].default), *found.earlier_settings.get(key, [])]
        if others := [value for value in had if _without_secrets(key, value) != _without_secrets(key, wanted)]:
            message = f"The run was made with {key} = {show(others[0])}, and not {show(wanted)}."
            reasons.append(Reason("settings", message, command="ask for a run with that setting"))
    return reasons


def _compare_source(bundle: Bundle, workspace: Workspace, scope: Scope, terms: Terms, found: Findings) -> None:
    source, listings = workspace.source, bundle.listings
    if not found.base:
        if (terms.commit, terms.base) != (None, None):
            message = f"Run {found.run} was made outside a repository, so it speaks for no commit."
            found.reasons.append(Reason("fresh", message, command=_AGAIN))
        return
    if not source:
        raise InputError(f"{workspace.root} is in no git repository. Verify the bundle in a clone of the run's.")

    def compare(revision: str | None, tree: str | None, recorded: Listing | None, verb: str) -> Listing:
        actual, files, rest = _look(source, scope, revision)
        if actual != tree:
            with well_formed(layout.LISTINGS):
                names = [] if recorded is None else differing(recorded, files)
            absent = tuple(f"{name}/" for name, entry in rest.items() if entry.startswith(SUBMODULE))
            way_on = "git submodule update --init --recursive" if any(n.startswith(absent) for n in names) else _AGAIN
            message = f"{revision or 'The working tree'} is not the source that run {found.run} {verb} on."
            found.reasons.append(Reason("fresh", message, command=way_on, files=names))
        return rest

    now = compare(terms.commit, found.source, listings.last, "ended")
    then = listings.uncovered if terms.base is None else compare(terms.base, found.base, listings.base, "began")
    if terms.commit is not None:
        found.commit = source.commit(terms.commit)
        # A bundle may travel in the commit that it speaks for.
        blob = git(source.root, "hash-object", "--no-filters", os.fspath(bundle.path.absolute())).decode().strip()
        itself = {name for name, entry in now.items() if entry.endswith(blob)}
        found.uncovered = sorted(now.keys() - itself)
        if then is not None:
            with well_formed(layout.LISTINGS):
                found.uncovered_changed = [name for name in differing(then, now) if name not in itself]


def _look(source: Source, scope: Scope, revision: str | None) -> tuple[str, Listing, Listing]:
    """The id of a commit's source, its files, and the commit's other files."""
    if revision is None:
        source.forget()
        tree = source.snapshot(scope)
        return tree, spelt(source.files), {}
    commit = source.commit(revision)
    return source.of_commit(commit, scope), *split(listing(source.root, commit), scope)


def _shortfalls(found: Findings) -> list[Reason]:
    """What only --strict refuses."""
    why, way_on = "--strict lets nothing pass unchecked.", "judge it yourself, and verify without --strict"
    reasons = [Reason(each.rule, each.message, each.step, why, way_on) for each in found.warnings]
    skips = (skip for skip in found.skipped if skip.by_hand)
    reasons += [Reason("recorded", f"It was skipped: {skip.why}", skip.step, why, way_on) for skip in skips]
    if found.uncovered_changed:
        message = "Files have changed that the run did not count as source:"
        reasons.append(Reason("source", message, None, why, way_on, found.uncovered_changed))
    elif found.uncovered_changed is None and (found.uncovered or found.settings.keys() & {"source", "generated"}):
        message = "Not every file was source to the run, and the bundle does not say how the others were as it began."
        reasons.append(Reason("source", message, None, why, "add --base REV", found.uncovered))
    return reasons
