"""Outcomes gathered from several reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum


class Outcome(IntEnum):
    """From best to worst."""

    PASSED = 0
    SKIPPED = 1
    FAILED = 2


def fixture_id(suite: str) -> str:
    """The id of a failure in a suite's set-up or tear-down, which belongs to none of its tests."""
    return f"{suite}.SetUpOrTearDown"


@dataclass
class Tally:
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    def record(self, test: str, outcome: Outcome) -> None:
        self.outcomes[test] = max(outcome, self.outcomes.get(test, outcome))

    def record_all(self, outcomes: dict[str, Outcome]) -> None:
        for test, outcome in outcomes.items():
            self.record(test, outcome)

    def having(self, outcome: Outcome) -> tuple[str, ...]:
        return tuple(sorted(test for test, seen in self.outcomes.items() if seen is outcome))
