"""What to do now, with the form to fill in and the evidence to read."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.steps import forms
from passgate.engine.store.run import Run
from passgate.language import t, translated
from passgate.operations.results import lines, near
from passgate.operations.status import Status, described

_READABLE = (".md", ".svg", ".csv", ".diff")


@dataclass
class NextAction(Status):
    command: str | None
    form: Path | None = None
    form_text: str | None = None
    evidence: list[Path] = field(default_factory=list)


def next_action(run: Run) -> NextAction:
    now = RunStatus(run)
    status, step_run = described(now), {"waiting": now.next, "running": now.open_note}.get(now.state)
    if not step_run:
        command = run.command("run") if now.state == "ready" else next((each.command for each in now.reasons), None)
        return NextAction(**vars(status), command=command)

    step, form = step_run.step, forms.hand_out(run, step_run)
    form_text = form.read_text("utf-8-sig", "replace") if form else None
    evidence, command = list(map(run.workspace.shown, _evidence(step_run, now))), run.command_to_submit(step)
    how = None
    if step.kind == "edit" and not step_run.closed:
        how = t("The source may change now. `{}` gives a quick look at your change.", run.command("try"))
    elif step.kind == "probe":
        how = t("The source may change now, but only for this probe, which is set aside before the edit.")
    status.text = lines(
        status.headline,
        *(str(reason) for reason in now.reasons if reason.rule != "waiting"),
        lines(translated(step.title), translated(step.why)),
        "\n  ".join([t("Evidence to read:"), *map(near, evidence)]) if evidence else None,
        instructions(how, form if step.kind != "probe" else None, form_text, command),
        gap="\n\n",
    )
    return NextAction(**vars(status), command=command, form=form, form_text=form_text, evidence=evidence)


def instructions(how_to_change: str | None, form: Path | None, form_text: str | None, command: str) -> str:
    """For a step that changes the source, the form is a side matter."""
    parts = [how_to_change]
    if form and how_to_change:
        parts.append(t("For the report, you may describe it in {}", near(form)))
    elif form and form_text:
        parts += [t("Fill in {}:", near(form)), "\n".join(f"  | {line}" for line in form_text.splitlines())]
    return lines(*parts, t("Then: {}", command), gap="\n\n")


def _evidence(step_run: StepRun, now: RunStatus) -> list[Path]:
    """The earlier steps' declared outputs, and their files that are meant for people."""
    needs = list(step_run.upstream.values())
    if step_run.step.kind == "probe":  # what the last round's probe showed says where to put the next
        needs += [each for each in now.step_runs if each.step.with_probe and each.round == step_run.round - 1]
    return [
        need.dir / name
        for need in needs
        if need.state == "done" and need.dir and need.receipt
        for name in need.receipt.files
        if name in need.step.outputs or ("/" not in name and name.endswith(_READABLE))
    ]
