"""What a task's `examine` is given when a note or an edit is submitted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from passgate.engine.flow.settings import Settings
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.notes import Note
from passgate.engine.views import Repository, RunHistory

NOTE = "note.md"
PATCH = "change.diff"


@dataclass(frozen=True)
class Submission:
    history: RunHistory
    repository: Repository
    params: Settings
    step_run: StepRun
    steps: list[StepRun]
    """The whole run, unrolled and judged."""
    note: Note
    """As it was typed: the form's own lines are still in it."""
    facts: dict[str, Any]
    patch: bytes

    def section(self, index: int) -> str:
        """The text under one of the step's `sections`."""
        return self.note.section(self.step_run.step.sections[index]) or ""
