"""Judging a note or an edit as it is submitted, and writing its evidence."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from passgate.engine import notes
from passgate.engine.definition import Step
from passgate.engine.flow.registry import as_declared, find_task
from passgate.engine.gates import rules
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.steps import forms
from passgate.engine.store.run import Run
from passgate.engine.submit import NOTE, PATCH, Submission
from passgate.engine.views import Repository, RunHistory
from passgate.language import sentences, t, translated
from passgate.masking import mask

Accepted = tuple[Path, dict[str, Any]]
"""The attempt's folder, and the fields of its receipt."""


def write_up(status: RunStatus, step_run: StepRun, file: Path | None, text: str | None) -> Accepted:
    run, step_id = status.run, step_run.step.id
    if text is None:
        file = forms.hand_out(run, step_run)
        text = notes.read_text(file) if file else ""
    text = mask.current().text(text)
    note = notes.parse(text, forms.supplied(run, step_run))
    facts: dict[str, Any] = {"sections": _sections(step_run, note)}
    evidence = {NOTE: text.encode()} if facts["sections"] or note.loose or step_run.step.kind == "note" else {}
    source = step_run.source
    if step_run.step.changes_source:
        source = _candidate(status, step_run)
        assert run.workspace.source and step_run.source and source
        facts |= {"base": step_run.source, "files": run.changed(step_run.source, source)}
        evidence[PATCH] = run.workspace.source.diff(step_run.source, source)
    way_on = t("fix {}, then submit it again", file or t("the note"))
    if step_run.step.changes_source:  # its note is welcome, but the change is what it hands in
        way_on = t("fix that, then `{}`", run.command("submit", step_id))
    else:
        _check_sections(step_run.step, note, way_on)
    if step_run.step.examine:
        views = RunHistory(run), Repository(run.workspace), run.settings.reader()
        patch = evidence.get(PATCH, b"")
        submission = Submission(*views, step_run, [*status.step_runs], notes.parse(text), facts, patch)
        facts = as_declared(step_run.step.examine, find_task(step_run.step.examine).examine(submission)) | facts
    warnings = _check_expectations(run, step_run, note, facts, way_on)

    out = run.new_attempt_folder(step_id)
    for name, content in evidence.items():
        (out / name).write_bytes(content)
    return out, {"source": source, "files": run.workspace.digests.folder(out), "facts": facts, "warnings": warnings}


def _candidate(status: RunStatus, step_run: StepRun) -> str | None:
    run = status.run
    if step_run.closed and step_run.receipt:  # only its files were damaged
        return step_run.receipt.source
    if status.source == step_run.source and not step_run.step.may_be_empty:
        message = t("Nothing has changed since this round's base. Ignored files do not count.")
        way_on = t("change the source, then `{}`", run.command("submit", step_run.step.id))
        raise Refusal([Reason("source", message, step_run.step.id, command=way_on)])
    probes = (receipt for receipt in run.history.receipts if run.flow.by_id[receipt.step].kind == "probe")
    if step_run.step.kind == "edit" and status.source in {receipt.source for receipt in probes}:
        message = t("The working tree is a probe, which never counts as a fix.")
        raise Refusal([Reason("source", message, step_run.step.id, command=run.command("revert"))])
    return status.source


def _sections(step_run: StepRun, note: notes.Note) -> dict[str, str]:
    """The writer's text by heading, under the flow's first name for each."""
    wanted = {notes.heading_key(name) for names in step_run.step.sections for name in names}
    sections = {names[0]: note.section(names) for names in step_run.step.sections}
    sections |= {heading: note.own[key] for key, heading in note.headings.items() if key not in wanted}
    return {heading: text for heading, text in sections.items() if text}


def _check_sections(step: Step, note: notes.Note, way_on: str) -> None:
    problem = sentences(_section_problem(step, note, names) for names in step.sections)
    if problem or not (any(note.own.values()) or note.loose):
        message = problem or t("The note has no text of your own.")
        raise Refusal([Reason("sufficient", message, step.id, translated(step.why), way_on)])


def _check_expectations(run: Run, step_run: StepRun, note: notes.Note, facts: dict[str, Any], way_on: str) -> list[str]:
    """Refuse what falls short, and return the warnings on what does not."""
    step = step_run.step
    earlier = run.history.latest.get((step.id, step_run.round - 1))
    about = {
        "text": "\n".join(filter(None, ["" if step.sections else note.loose, *facts["sections"].values()])),
        "repeated": bool(earlier and facts["sections"] and earlier.facts.get("sections") == facts["sections"]),
    }
    unmet = list(rules.unmet_expectations(run, step_run, facts, note=about))
    if reasons := [reason for condition, reason in unmet if condition.otherwise != "warn"]:
        raise Refusal([replace(reason, command=reason.command or way_on) for reason in reasons])
    return [reason.message for _, reason in unmet]


def _section_problem(step: Step, note: notes.Note, names: list[str]) -> str:
    text, heading = note.section(names), forms.heading(step, names[0])
    if text is None:
        misplaced = any(notes.heading_key(name) in note.other_levels for name in names)
        return t("'{}' must be a second-level heading.", heading) if misplaced else t("'## {}' is missing.", heading)
    return "" if text else t("'## {}' has no text of your own.", heading)
