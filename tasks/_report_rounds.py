"""The rounds whose edits were accepted, with all that the report says of each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from passgate.analysis import diffs
from passgate.errors import ToolError
from passgate.reports import quoting
from passgate.task import NOTE, PATCH, StepRun, matcher

from ._report_page import Page
from ._report_profiles import Shares
from .profile import DIFFERENCE, FLAMEGRAPH, FOLDED


@dataclass(frozen=True)
class Optimisation:
    round: int
    edit: StepRun
    measure: StepRun
    first_look: StepRun | None
    """The inconclusive measurement, if `measure` is a second look."""
    tests: StepRun | None
    kind: str
    """From the edit's note; empty if that names none."""
    note: dict[str, str]
    analysis: dict[str, str]
    changes: list[diffs.FileChange]
    changed_tests: list[str]
    altered_tests: list[str]
    """Those of `changed_tests` in which a test that was there has been more than added to."""
    before: Shares | None
    after: Shares | None
    links: dict[str, str | None]

    @property
    def excerpt(self) -> tuple[str, int]:
        return diffs.excerpt(self.changes)

    @property
    def hot(self) -> list[str]:
        return list(dict.fromkeys(name for shares in (self.before, self.after) if shares for name in shares.hot))

    def hottest(self) -> dict[str, Any] | None:
        """The hottest function that the edit touched, or else the hottest of all."""
        spots = self.before.facts["hotspots"] if self.before else []
        touched = tuple(name for change in self.changes for name in change.functions)
        return next((spot for spot in (*(s for s in spots[:5] if s["short"].endswith(touched)), *spots)), None)


def accepted(page: Page) -> Iterator[Optimisation]:
    for edit in page.context.steps:
        if edit.step.id == "edit" and edit.state == "done":
            first, second = page.done("measure", edit.round), page.done("remeasure", edit.round)
            if (measure := second or first) and measure.facts["verdict"] == "faster":
                yield _optimisation(page, edit, measure, first if second else None)


def _optimisation(page: Page, edit: StepRun, measure: StepRun, first_look: StepRun | None) -> Optimisation:
    assert edit.dir
    analysis, tests, debug, before, after = (
        page.done(step, edit.round) for step in ("analysis", "tests", "profile", "profile-release", "profile-after")
    )
    files = {
        "before.svg": (before, FLAMEGRAPH),
        "after.svg": (after, FLAMEGRAPH),
        "difference.svg": (after, DIFFERENCE),
        "debug.svg": (debug, FLAMEGRAPH),
        "before.folded.txt": (before, FOLDED),
        "after.folded.txt": (after, FOLDED),
        "change.diff": (edit, PATCH),
        "analysis.md": (analysis, NOTE),
        "probe.diff": (page.done("probe", edit.round), PATCH),
        "tests.json": (tests, "results.json"),
        "pairs.csv": (measure, "pairs.csv"),
        "first-look.csv": (first_look, "pairs.csv"),
    }
    is_test = matcher(page.context.params["tests.files"]).search
    note = edit.facts["sections"]
    return Optimisation(
        round=edit.round,
        edit=edit,
        measure=measure,
        first_look=first_look,
        tests=tests,
        kind=quoting.first_line(note.get("Kind", "")),
        note=note,
        analysis=analysis.facts["sections"] if analysis else {},
        changes=diffs.describe((edit.dir / PATCH).read_bytes(), lambda path: _both_sides(page, edit, path)),
        changed_tests=[path for path in edit.facts["files"] if is_test(path)],
        altered_tests=tests.facts.get("changed", []) if tests else [],
        before=Shares.of(before) if before else None,
        after=Shares.of(after) if after else None,
        links={link: page.attach(*file, f"round-{edit.round}/{link}") for link, file in files.items()},
    )


def _both_sides(page: Page, edit: StepRun, path: str) -> tuple[str, str]:
    def text(tree: str | None) -> str:
        try:
            return (page.context.repository.read(tree, path, filters=False) or b"").decode(errors="replace")
        except ToolError:  # the snapshot is not in this repository
            return ""

    assert edit.receipt
    return text(edit.facts["base"]), text(edit.receipt.source)
