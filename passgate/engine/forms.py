"""The form that a waiting step hands to its writer."""

from __future__ import annotations

from pathlib import Path

from passgate.engine.files import write_atomically
from passgate.engine.run import Run
from passgate.engine.settings import Settings
from passgate.engine.slots import Slot
from passgate.masking import mask


def blank(run: Run, slot: Slot, settings: Settings) -> str:
    """The form, filled in as far as the evidence goes."""
    step = slot.step
    if step.form:
        from passgate.templating import render

        return mask.current().text(render(f"forms/{step.form}.md.j2", **slot.names(run, settings)))
    sections = (f"## {names[0]}\n\n<!-- In your own words. -->\n" for names in step.sections)
    return "\n".join([f"# {step.title or step.id}\n", *sections])


def path(run: Run, slot: Slot) -> Path:
    """Where the writer fills it in: outside the evidence, and outside the source."""
    return run.folder / "forms" / f"{slot.step.id}-{slot.round}.md"


def _handed_out(run: Run, slot: Slot) -> list[Path]:
    return sorted((run.folder / "forms").glob(f".{slot.step.id}.*.blank"))


def hand_out(run: Run, slot: Slot) -> Path | None:
    """Put the form where it can be filled in. What somebody has written there is left alone."""
    if not slot.step.form and not slot.step.sections and slot.step.kind != "note":
        return None
    from passgate.engine.digests import of_value

    form, file = blank(run, slot, run.settings.reader()), path(run, slot)
    earlier = [copy.read_bytes() for copy in _handed_out(run, slot)]
    if not file.exists() or (file.read_bytes() in earlier and file.read_bytes() != form.encode()):
        write_atomically(file.with_name(f".{slot.step.id}.{of_value(form)[:12]}.blank"), form.encode())
        write_atomically(file, form.encode())
    return run.workspace.shown(file)


def is_blank(run: Run, slot: Slot) -> bool:
    """Whether nobody has written in the form that was handed out."""
    return path(run, slot).read_bytes() in [copy.read_bytes() for copy in _handed_out(run, slot)]


def supplied(run: Run, slot: Slot) -> list[str]:
    """Every form that this step has handed out, so that an old one's text does not pass for the writer's."""
    current = blank(run, slot, run.settings.reader())
    return [current, *(copy.read_text("utf-8", "replace") for copy in _handed_out(run, slot))]
