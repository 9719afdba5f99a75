"""One run of a test runner, as its text shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import ClassVar

from passgate.analysis.unittests._tally import Outcome
from passgate.language import sentences, t


class Session:
    """It is fed each line of its stream, from the one that `BEGINS` it until another session begins."""

    RUNNER: ClassVar[str]
    BEGINS: ClassVar[re.Pattern[str]]

    def __init__(self) -> None:
        self.ended = False
        self.certain = False
        """Whether this is the runner's text, and not other output that looks like it."""

    def holds(self, text: str) -> bool:
        """Whether the line is its own, even if it could begin a session. A test may print another runner's text."""
        return self.certain and not self.ended

    def feed(self, text: str) -> None:
        raise NotImplementedError

    def tests(self) -> list[tuple[str, Outcome]]:
        """Their names must be the same after an edit that leaves them alone."""
        raise NotImplementedError

    def problems(self) -> Iterator[str]:
        """Why `tests` may not be all of them."""
        if not self.ended:
            yield self.cut()

    @staticmethod
    def name_in_xml(test: str) -> str:
        return test

    def cut(self) -> str:
        cause = t("the text of {} ends before its summary, so some tests may never have started.", self.RUNNER)
        return t("{} Fix what stopped it, and let tests.command print all of its output.", cause)

    def unnamed(self, count: int, way_on: str) -> str:
        cause = t("{} does not name {:# test|# tests}, so a lost one would go unseen.", self.RUNNER, count)
        return sentences([cause, way_on])
