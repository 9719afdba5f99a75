"""The merge check: whether a bundle's run vouches for a commit, on the reviewer's terms."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from passgate.bundles import layout, seal
from passgate.bundles.bundle import Bundle, read, well_formed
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
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import mapped, phrase, t
from passgate.masking import store
from passgate.masking.finding import swap_in

_AGAIN = phrase("ask for a run on this source")

_FETCH = "git submodule update --init --recursive"  # not a message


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
class Review:
    run: str
    flow: str
    authenticated: bool
    signer: str | None
    """The id of the key, if the signature was checked against it."""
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


def review(path: Path, keys: Sequence[seal.PublicKey], workspace: Workspace, terms: Terms) -> Review:
    """Raises a Refusal if nothing in the bundle can be trusted."""
    if terms.strict and terms.commit is None:
        raise InputError(t("--strict looks at the files of a commit. Add --commit REV."))
    with read(path, keys) as bundle:
        return _review(bundle, workspace, terms)


def _review(bundle: Bundle, workspace: Workspace, terms: Terms) -> Review:
    run, signer = bundle.run, bundle.signed_by if bundle.authenticated else None
    if (terms.commit, terms.base) != (None, None) and not workspace.source:
        raise InputError(t("--commit and --base need a git repository, and {} is in none.", workspace.root))
    found = Review(run.id, run.flow.name, bundle.authenticated, signer)
    found.base, found.overrides = run.history.base, run.history.overrides
    if bundle.signed_by != signer:
        message = t("It carries a signature, which was not checked.")
        found.reasons.append(Reason("intact", message, why=t("Anybody can sign."), command=t("add --key PUBLIC")))
    if reasons := not_finished(run):
        found.reasons += reasons
        return found
    with well_formed(t("journal")):
        if terms.flow and _comparable(terms.flow) != _comparable(run.flow):  # its conditions are then not looked at
            found.reasons.append(_other_flow(_comparable(run.flow), _comparable(terms.flow)))
            return found
        status, scope = RunStatus(run), run.scope
        scope.select([b"."])  # its globs are compiled at their first use
        if reasons := not_holding(status):
            found.reasons += reasons
            return found
        _describe(status, found)
    found.reasons += _unexpected(run.flow, found, workspace, terms.expected)
    _compare_source(bundle, workspace, scope, terms, found)
    found.reasons += verify.changed_inputs(status, workspace, terms.commit)
    found.reasons += verify.moved_submodules(run, workspace, terms.commit)
    if terms.strict:
        found.reasons += _shortfalls(found)
    return found


def not_finished(run: Run) -> list[Reason]:
    if run.history.finished:
        return []
    ending = (
        phrase("Run {} was aborted.") if run.history.aborted else phrase("Run {} had not finished when it was packed.")
    )
    return [Reason("recorded", t(ending, run.id), command=t("ask for a finished run"))]


def not_holding(status: RunStatus) -> list[Reason]:
    reasons = status.reasons or [Reason("recorded", t("Not every step of run {} holds.", status.run.id))]
    return [] if status.state == "done" else [replace(each, command=t(_AGAIN)) for each in reasons]


def _comparable(flow: Flow) -> Flow:
    """A bundle does not say what a secret was, only where."""
    return Flow.thaw(store.unreferenced(secrecy.flow_without_secrets(flow.freeze(), secrecy.blank)))


def _without_secrets(key: str, value: Any) -> Any:
    return store.unreferenced(swap_in(value, secrecy.blank, key))


def _other_flow(taken: Flow, wanted: Flow) -> Reason:
    way_on = t("ask for a run of that flow, made with this release of passgate")
    if taken.name != wanted.name:
        message = t("The run took another flow, '{}', and not '{}'.", taken.name, wanted.name)
        return Reason("settings", message, command=way_on)
    kinds = (phrase("step {}"), taken.by_id, wanted.by_id), (phrase("setting {}"), taken.params, wanted.params)
    parts = [
        t(kind, name) for kind, one, other in kinds for name in {**one, **other} if one.get(name) != other.get(name)
    ]
    message = t("The run's flow is called '{}', but is not the one that you named. They differ in:", taken.name)
    return Reason("settings", message, command=way_on, files=parts or [t("the description, or the order of the steps")])


def _describe(status: RunStatus, found: Review) -> None:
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


def _unexpected(flow: Flow, found: Review, workspace: Workspace, expected: Sequence[str]) -> list[Reason]:
    reasons = []
    try:
        typed = parse_overrides(expected, flow, workspace.root)
    except InputError as error:
        raise InputError(mapped(str(error), lambda text: text.replace("--set", "--expect", 1))) from error
    for key, wanted in typed.items():
        if key not in flow.params:
            raise InputError(t("--expect {}: a run records a target's settings, not its name. Name those.", key))
        had = [found.settings.get(key, flow.params[key].default), *found.earlier_settings.get(key, [])]
        if others := [value for value in had if _without_secrets(key, value) != _without_secrets(key, wanted)]:
            message = t("The run was made with {} = {}, and not {}.", key, show(others[0]), show(wanted))
            reasons.append(Reason("settings", message, command=t("ask for a run with that setting")))
    return reasons


def _compare_source(bundle: Bundle, workspace: Workspace, scope: Scope, terms: Terms, found: Review) -> None:
    source, listings = workspace.source, bundle.listings
    if not found.base:
        if (terms.commit, terms.base) != (None, None):
            message = t("Run {} was made outside a repository, so it speaks for no commit.", found.run)
            found.reasons.append(Reason("fresh", message, command=t(_AGAIN)))
        return
    if not source:
        raise InputError(t("{} is in no git repository. Verify the bundle in a clone of the run's.", workspace.root))

    def compare(revision: str | None, tree: str | None, recorded: Listing | None, says: str) -> Listing:
        actual, files, rest = _look(source, scope, revision)
        if actual != tree:
            with well_formed(layout.LISTINGS):
                names = [] if recorded is None else differing(recorded, files)
            absent = tuple(f"{name}/" for name, entry in rest.items() if entry.startswith(SUBMODULE))
            way_on = _FETCH if any(name.startswith(absent) for name in names) else t(_AGAIN)
            message = t(says, revision or t("The working tree"), found.run)
            found.reasons.append(Reason("fresh", message, command=way_on, files=names))
        return rest

    now = compare(terms.commit, found.source, listings.last, phrase("{} is not the source that run {} ended on."))
    began = phrase("{} is not the source that run {} began on.")
    then = listings.uncovered if terms.base is None else compare(terms.base, found.base, listings.base, began)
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


def _shortfalls(found: Review) -> list[Reason]:
    """What only --strict refuses."""
    why, way_on = t("--strict lets nothing pass unchecked."), t("judge it yourself, and verify without --strict")
    reasons = [Reason(each.rule, each.message, each.step, why, way_on) for each in found.warnings]
    skips = (skip for skip in found.skipped if skip.by_hand)
    reasons += [Reason("recorded", t("It was skipped: {}", skip.why), skip.step, why, way_on) for skip in skips]
    if found.uncovered_changed:
        message = t("Files have changed that the run did not count as source:")
        reasons.append(Reason("source", message, None, why, way_on, found.uncovered_changed))
    elif found.uncovered_changed is None and (found.uncovered or found.settings.keys() & {"source", "generated"}):
        message = t("Some files were not source to the run, and the bundle does not say how they were as it began.")
        reasons.append(Reason("source", message, None, why, t("add --base REV"), found.uncovered))
    return reasons
