"""Why a gate is shut, as data. `status`, `next` and a refusal all print these same values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from passgate.errors import Exit, PassgateError

Rule = Literal["recorded", "intact", "fresh", "sufficient", "source", "settings", "failed", "waiting", "writer"]

_FILES_SHOWN = 10


@dataclass(frozen=True)
class Reason:
    """One thing that stands in the way, with the way on."""

    rule: Rule
    message: str
    """What is missing or wrong."""
    step: str | None = None
    why: str = ""
    command: str = ""
    """What to run next."""
    files: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"{self.step}: {self.message}" if self.step else self.message]
        lines += [f"    {name}" for name in self.files[:_FILES_SHOWN]]
        if len(self.files) > _FILES_SHOWN:
            lines.append(f"    and {len(self.files) - _FILES_SHOWN:,} more")
        lines += [f"  {label}: {text}" for label, text in (("why", self.why), ("next", self.command)) if text]
        return "\n".join(lines)


class Refusal(PassgateError):
    exit_code = Exit.REFUSED

    def __init__(self, reasons: Sequence[Reason]) -> None:
        super().__init__("refused.\n" + "\n".join(map(str, reasons)))
        self.reasons = list(reasons)


def cause_of(message: str) -> str:
    """A failure's first line, less the end of the log that `Context.failure` adds."""
    return message.partition("\n")[0].partition(" The end of ")[0]
