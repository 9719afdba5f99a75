"""What a run compared to show that its edits are right, for the first lines of its report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ._report_page import Page
from ._report_rounds import Optimisation


@dataclass(frozen=True)
class Checks:
    """The facts of one accepted round's three checks. A flow may leave any of them out."""

    round: int
    output: dict[str, Any] | None
    corpus: dict[str, Any] | None
    lines: dict[str, Any] | None
    files_in_pairs: int
    why_unreached: str

    @classmethod
    def of(cls, page: Page, optimisation: Optimisation) -> Checks:
        step_runs = (page.done(step, optimisation.round) for step in ("same-output", "corpus", "lines"))
        output, corpus, lines = (step_run.facts if step_run else None for step_run in step_runs)
        in_pairs, why = optimisation.measure.facts["outputs_compared"], optimisation.note.get("Unreached lines", "")
        return cls(optimisation.round, output, corpus, lines, in_pairs, why)

    @property
    def verdict(self) -> str:
        if self.output and self.output["verdict"] != "unsteady":
            return str(self.output["verdict"])
        return "same" if self.files_in_pairs else "unsteady"


def summary(checks: list[Checks]) -> str:
    """For the step's one line, which the page leads with."""
    verdicts = {each.verdict for each in checks}
    if not checks:
        return ""
    if "unsteady" in verdicts:
        return " The compiler's output was not compared."
    if any(each.output and each.output["reason"] for each in checks):
        return " The edit's note lets the compiler's output change."
    others = min(each.corpus["agreed"] if each.corpus else 0 for each in checks)
    judged = "equivalent" in verdicts or any(each.corpus and each.corpus["equivalent"] for each in checks)
    words = f" The output is {'equivalent to' if judged else 'the same as'} the baseline's on the workload"
    words += f" and {others:,} other input{'s' * (others != 1)}" if others else " alone"
    lines = [each.lines for each in checks if each.lines]
    if total := sum(each["lines"] for each in lines):
        words += f"; {total - sum(len(each['unreached']) for each in lines):,} of {total:,} changed lines ran"
    return f"{words}."
