"""Say what to do now, with the form to fill in and the evidence to read."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.cli import common, view
from passgate.cli.output import emit
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.steps import forms
from passgate.errors import Exit

_READABLE = (".md", ".svg", ".csv", ".diff")


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)


def main(args: argparse.Namespace) -> int:
    status = RunStatus(common.find_run(args))
    run, step_run = status.run, {"waiting": status.next, "running": status.open_note}.get(status.state)
    if not step_run:
        command = run.command("run") if status.state == "ready" else next((r.command for r in status.reasons), None)
        view.show(args, status, command=command, form=None, form_text=None, evidence=[])
        return Exit.OK

    form = forms.hand_out(run, step_run)
    form_text = form and form.read_text("utf-8-sig", "replace")
    evidence = _evidence(step_run, status)
    command = run.command_to_submit(step_run.step)
    paragraphs = [view.headline(status), *(str(reason) for reason in status.reasons if reason.rule != "waiting")]
    paragraphs.append("\n".join(filter(None, [step_run.step.title, step_run.step.why])))
    if evidence:
        paragraphs.append("\n  ".join(["Evidence to read:", *map(view.near, map(run.workspace.shown, evidence))]))
    if step_run.step.kind == "edit" and not step_run.closed:
        paragraphs.append(f"The source may change now. `{run.command('try')}` gives a quick look at your change.")
        if form:
            paragraphs.append(f"For the report, you may describe it in {view.near(form)}")
    elif step_run.step.kind == "probe":
        paragraphs.append("The source may change now, for the time being: the probe is set aside before the edit.")
    elif form and form_text:
        paragraphs += [f"Fill in {view.near(form)}:", "\n".join(f"  | {line}" for line in form_text.splitlines())]
    paragraphs.append(f"Then: {command}")

    extra = {
        "command": command,
        "form": form and str(form),
        "form_text": form_text,
        "evidence": [str(run.workspace.shown(path)) for path in evidence],
    }
    emit(args, view.as_json(status) | extra, "\n\n".join(filter(None, paragraphs)))
    return Exit.OK


def _evidence(step_run: StepRun, status: RunStatus) -> list[Path]:
    """The earlier steps' declared outputs, and their files that are meant for people."""
    needs = list(step_run.upstream.values())
    if step_run.step.kind == "probe":  # what the last round's probe showed says where to put the next
        needs += [each for each in status.step_runs if each.step.with_probe and each.round == step_run.round - 1]
    return [
        need.dir / name
        for need in needs
        if need.state == "done" and need.dir and need.receipt
        for name in need.receipt.files
        if name in need.step.outputs or ("/" not in name and name.endswith(_READABLE))
    ]
