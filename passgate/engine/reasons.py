"""Why a gate is shut, as data. `status`, `next` and a refusal all print these same values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from passgate.errors import Exit, PassgateError
from passgate.language import LANGUAGES, joined, mapped, phrase, said, sentences, t

Rule = Literal["recorded", "intact", "fresh", "sufficient", "source", "settings", "failed", "waiting", "writer"]

_FILES_SHOWN = 10
_LOG_END = phrase("The end of {}:")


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
        lines = [joined([self.step, self.message], ": ", "：") if self.step else self.message]
        lines += [joined(["    ", name], "") for name in self.files[:_FILES_SHOWN]]
        if len(self.files) > _FILES_SHOWN:
            lines.append(t("    and {:,} more", len(self.files) - _FILES_SHOWN))
        lines += [self.why and t("  why: {}", self.why), self.command and t("  next: {}", self.command)]
        return joined(filter(None, lines), "\n")


class Refusal(PassgateError):
    exit_code = Exit.REFUSED

    def __init__(self, reasons: Sequence[Reason]) -> None:
        super().__init__(joined([t("refused."), *map(str, reasons)], "\n"))
        self.reasons = list(reasons)


def with_log(message: str, log: Path, ending: str) -> str:
    """A failure, followed by the last lines of its log."""
    lines = "".join(f"\n  | {line}" for line in ending.splitlines())
    return sentences([message, t(_LOG_END, log)]) + lines if lines else message


def cause_of(message: str) -> str:
    """A failure's first line, less what `with_log` has added in either language."""

    def cut(text: str) -> str:
        for language in LANGUAGES:
            text = text.partition("\n")[0].partition(said(t(_LOG_END, "\0"), language).partition("\0")[0])[0]
        return text.rstrip()

    return mapped(message, cut)
