"""The form that a waiting step hands to its writer."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from passgate._util.files import write_atomically
from passgate.engine.definition import Step
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.notes import heading_key
from passgate.engine.source.digests import of_value
from passgate.engine.store.run import Run
from passgate.language import LANGUAGES, Text, said, speaking, t, translated
from passgate.masking import mask


def heading(step: Step, wanted: str) -> str:
    """A section's heading in today's language, as far as the step accepts it in that."""
    keys = {heading_key(said(wanted, language)) for language in LANGUAGES}
    names = next((names for names in step.sections if keys.intersection(map(heading_key, names))), None)
    if not names:
        return wanted
    chinese = next((name for name in names if not name.isascii()), names[0])
    return Text({"en": names[0], "zh": chinese}.__getitem__)


def _evidence(step_run: StepRun, task: str) -> list[StepRun]:
    """A form finds steps by their task, since a user's copy of a flow may rename them."""
    return [each for each in step_run.upstream.values() if each.step.task == task and each.state == "done"]


def blank(run: Run, step_run: StepRun) -> str:
    """The form, filled in as far as the evidence goes."""
    step = step_run.step
    if step.form:
        from passgate._util.templating import render

        names = step_run.names(
            run, run.settings.reader(), heading=partial(heading, step), evidence=partial(_evidence, step_run)
        )
        return mask.current().text(render(f"forms/{step.form}.md.j2", **names))
    sections = (f"## {heading(step, names[0])}\n\n<!-- {t('In your own words.')} -->\n" for names in step.sections)
    return "\n".join([f"# {translated(step.title) or step.id}\n", *sections])


def path(run: Run, step_run: StepRun) -> Path:
    """Where the writer fills it in: outside the evidence, and outside the source."""
    return run.folder / "forms" / f"{step_run.step.id}-{step_run.round}.md"


def _handed_out(run: Run, step_run: StepRun) -> list[Path]:
    return sorted((run.folder / "forms").glob(f".{step_run.step.id}.*.blank"))


def hand_out(run: Run, step_run: StepRun) -> Path | None:
    """Put the form where it can be filled in. What somebody has written there is left alone."""
    if not step_run.step.form and not step_run.step.sections and step_run.step.kind != "note":
        return None
    form, file = blank(run, step_run), path(run, step_run)
    earlier = [copy.read_bytes() for copy in _handed_out(run, step_run)]
    if not file.exists() or (file.read_bytes() in earlier and file.read_bytes() != form.encode()):
        write_atomically(file.with_name(f".{step_run.step.id}.{of_value(form)[:12]}.blank"), form.encode())
        write_atomically(file, form.encode())
    return run.workspace.shown(file)


def is_blank(run: Run, step_run: StepRun) -> bool:
    """Whether nobody has written in the form that was handed out."""
    return path(run, step_run).read_bytes() in [copy.read_bytes() for copy in _handed_out(run, step_run)]


def supplied(run: Run, step_run: StepRun) -> list[str]:
    """Every form that this step has handed out or would, in either language: none may pass for the writer's text."""
    found = [copy.read_text("utf-8", "replace") for copy in _handed_out(run, step_run)]
    for language in LANGUAGES:
        with speaking(language):
            found.append(blank(run, step_run))
    return found
