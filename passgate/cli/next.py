"""Say what to do now, with the form to fill in and the evidence to read."""

from __future__ import annotations

import argparse
from pathlib import Path

from passgate.cli import common, view
from passgate.cli.output import emit
from passgate.engine import forms
from passgate.engine.slots import Slot
from passgate.engine.standing import Standing
from passgate.errors import Exit

_READABLE = (".md", ".svg", ".csv", ".diff")


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)


def main(args: argparse.Namespace) -> int:
    standing = Standing(common.find_run(args))
    run, slot = standing.run, {"waiting": standing.next, "running": standing.open_note}.get(standing.state)
    if not slot:
        command = run.command("run") if standing.state == "ready" else next((r.command for r in standing.reasons), None)
        view.show(args, standing, command=command, form=None, form_text=None, evidence=[])
        return Exit.OK

    form = forms.hand_out(run, slot)
    form_text = form and form.read_text("utf-8-sig", "replace")
    evidence = _evidence(slot, standing)
    command = run.command_to_submit(slot.step)
    paragraphs = [view.headline(standing), *(str(reason) for reason in standing.reasons if reason.rule != "waiting")]
    paragraphs.append("\n".join(filter(None, [slot.step.title, slot.step.why])))
    if evidence:
        paragraphs.append("\n  ".join(["Evidence to read:", *map(view.near, map(run.workspace.shown, evidence))]))
    if slot.step.kind == "edit" and not slot.closed:
        paragraphs.append(f"The source may change now. `{run.command('try')}` gives a quick look at your change.")
        if form:
            paragraphs.append(f"For the report, you may describe it in {view.near(form)}")
    elif slot.step.kind == "probe":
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
    emit(args, view.as_json(standing) | extra, "\n\n".join(filter(None, paragraphs)))
    return Exit.OK


def _evidence(slot: Slot, standing: Standing) -> list[Path]:
    """The earlier steps' declared outputs, and their files that are meant for people."""
    needs = list(slot.upstream.values())
    if slot.step.kind == "probe":  # what the last round's probe showed says where to put the next
        needs += [each for each in standing.slots if each.step.with_probe and each.round == slot.round - 1]
    return [
        need.dir / name
        for need in needs
        if need.state == "done" and need.dir and need.receipt
        for name in need.receipt.files
        if name in need.step.outputs or ("/" not in name and name.endswith(_READABLE))
    ]
