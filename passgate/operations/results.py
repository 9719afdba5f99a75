"""What an operation returns, and the words that results share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

from passgate.errors import Exit
from passgate.language import phrase
from passgate.masking import mask

Json = dict[str, Any]
Say = Callable[[str], None]

STATES = (
    phrase("ready"), phrase("pending"), phrase("queued"), phrase("running"), phrase("waiting"), phrase("done"),
    phrase("stale"), phrase("skipped"), phrase("void"), phrase("refused"), phrase("failed"), phrase("aborted"),
    phrase("cancelled"), phrase("unreadable"), phrase("ok"), phrase("warning"), phrase("error"),
)  # fmt: skip
"""Text shows these through `translated`. JSON has them as they are."""


@dataclass(kw_only=True, eq=False, repr=False)  # each method that it makes costs `status` 0.1 ms
class Result:
    """A subclass's positional fields are its JSON. Keyword-only ones, like these, are not."""

    text: str = ""
    exit_code: int = Exit.OK

    def json(self) -> Json:
        return dict(mask.shown(_plain(self)))


@dataclass(eq=False, repr=False)
class Answer(Result):
    """A result whose JSON is made elsewhere: by a flow's file, or by a worker."""

    data: Json

    def json(self) -> Json:
        return dict(mask.shown(self.data))


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value) if not each.kw_only}
    if isinstance(value, list):
        return list(map(_plain, value))
    return str(value) if isinstance(value, Path) else value


def lines(*parts: str | None, gap: str = "\n") -> str:
    return gap.join(filter(None, parts))


def near(path: Path) -> str:
    """A path as short as it can be said from the current folder."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
