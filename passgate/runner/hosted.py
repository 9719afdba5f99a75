"""A worker's flow run, for the steps that are taken inside it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Hosted:
    """A worker's flow run, in which the work must execute. The worker gives it its last state."""

    flow_run_id: str
    after_step: Callable[[], None]


hosted: ContextVar[Hosted | None] = ContextVar("hosted", default=None)
