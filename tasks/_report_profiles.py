"""A profile's functions, as a report lists them."""

from __future__ import annotations

import csv
from collections import Counter
from dataclasses import dataclass
from typing import Any

from passgate.task import StepRun

_HOT = 5
_WORTH_A_ROW = 0.01


@dataclass(frozen=True)
class Shares:
    name: str
    """What the report's marks and the checklist call it."""
    step_run: StepRun
    by_function: dict[str, float]
    """Fractions of the Pass's samples, largest first. Overloads share a name, and so a row."""

    @classmethod
    def of(cls, step_run: StepRun) -> Shares:
        assert step_run.dir and step_run.state == "done"
        shares: Counter[str] = Counter()
        # The facts list only the top twenty, and a function that was cured has left those.
        with (step_run.dir / "hotspots.csv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                shares[row["short"]] += round(100 * float(row["share_pct"]))
        by_function = {name: share / 10_000 for name, share in shares.most_common()}
        return cls(f"{step_run.step.id}-{step_run.round}", step_run, by_function)

    @property
    def facts(self) -> dict[str, Any]:
        return self.step_run.facts

    @property
    def whole_us(self) -> float:
        return 1e6 * float(self.facts["seconds"] or self.facts["logged_seconds"])

    @property
    def hot(self) -> list[str]:
        return [name for name, share in self.by_function.items() if share >= _WORTH_A_ROW][:_HOT]
