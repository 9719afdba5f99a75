"""What the search for polluters is given, and what it finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from passgate.analysis.failures.signature import Failure
from passgate.analysis.verdicts import Verdict


@dataclass(frozen=True)
class Suite:
    """What the user's arguments collect. A module is a file's path for pytest, and a dotted name for unittest."""

    tests: dict[str, str]
    """The module of each test, in the order in which they run."""
    modules: list[str]
    """In the order in which they are imported, which is before any test runs."""
    broken: dict[str, str] = field(default_factory=dict)
    """The error of each module that cannot be imported."""
    shuffled: bool = False
    """Whether a later test may come before an earlier one in the user's own runs."""


@dataclass(frozen=True)
class Observation:
    """How the victim fared in one run."""

    state: Literal["passed", "failed", "skipped", "unreached"]
    failure: Failure | None = None
    words: str = ""
    """The failure, or what kept the victim from running."""
    blocker: str = ""
    """The test or module that ended the process before the victim's turn."""


@dataclass
class Pollution:
    test: str
    verdict: Verdict = "inconclusive"
    polluters: list[str] = field(default_factory=list)
    """In order. A module stands for importing it, with none of its tests."""
    needs: list[str] = field(default_factory=list)
    """For a test that fails alone: the tests or modules after which it passes."""
    reasons: list[str] = field(default_factory=list)
    failure: str = ""
    intermittent: bool = False
    runs: int = 0
    command: str = ""
