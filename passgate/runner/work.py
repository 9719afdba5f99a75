"""What the runner needs of a run. Only plain values cross this seam, so neither side imports the other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class Performed(Protocol):
    """How one step went."""

    @property
    def ok(self) -> bool: ...

    @property
    def summary(self) -> str: ...

    @property
    def report(self) -> Path | None:
        """A Markdown file to publish as an artifact."""


class Work(Protocol):
    """One run, opened for writing."""

    @property
    def run_id(self) -> str: ...

    @property
    def flow_name(self) -> str: ...

    def flow_run_id(self) -> str | None:
        """The Prefect flow run that the journal records, if any."""

    def attach(self, flow_run_id: str) -> None:
        """Record a new Prefect flow run."""

    def next_step(self) -> str | None:
        """The step to take now; None when nothing more can be done."""

    def gate(self, step: str) -> Sequence[str]:
        """The reasons why the step's gate is shut; empty when it is open."""

    def perform(self, step: str) -> Performed: ...

    def status(self) -> tuple[str, str | None, str]:
        """The state (ready, waiting, refused, failed, done or aborted), the step it is about, and a message."""


@dataclass(frozen=True)
class Hosted:
    """A worker's flow run, in which the work must execute. The worker gives it its last state."""

    flow_run_id: str
    after_step: Callable[[], None]


hosted: ContextVar[Hosted | None] = ContextVar("hosted", default=None)
