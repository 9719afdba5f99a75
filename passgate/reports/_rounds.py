"""The rounds whose edits were accepted, with all that the report says of each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passgate.analysis import diffs
from passgate.errors import ToolError
from passgate.language import clauses, t
from passgate.reports._passes import Shares
from passgate.reports.writer import Report
from passgate.task import NOTE, PATCH, StepRun, matcher

_FILES = {
    "before.svg": ("profile_before", "flamegraph.svg"),
    "after.svg": ("profile_after", "flamegraph.svg"),
    "difference.svg": ("profile_after", "difference.svg"),
    "debug.svg": ("profile_debug", "flamegraph.svg"),
    "before.folded.txt": ("profile_before", "folded.txt"),
    "after.folded.txt": ("profile_after", "folded.txt"),
    "change.diff": ("edit", PATCH),
    "analysis.md": ("analysis", NOTE),
    "probe.diff": ("probe", PATCH),
    "tests.json": ("tests", "results.json"),
}


class Optimisation:
    def __init__(self, report: Report, edit: StepRun, measure: StepRun, first_look: StepRun | None) -> None:
        """`first_look` is the inconclusive measurement, if `measure` is a second look."""
        assert edit.dir and edit.receipt

        def facts(argument: str) -> dict[str, Any]:
            return step_run.facts if (step_run := report.done(argument, edit.round)) else {}

        def text(tree: str | None, path: str) -> str:
            try:
                return (report.context.repository.read(tree, path, filters=False) or b"").decode(errors="replace")
            except ToolError:  # the snapshot is not in this repository
                return ""

        self.round, self.source, self.measure, self.first_look = edit.round, edit.receipt.source, measure, first_look
        self.note, self.analysis = edit.facts["sections"], facts("analysis").get("sections", {})
        self.why_tests_changed = self.note.get("Changed tests", "")  # not a message
        self.why_unreached = self.note.get("Unreached lines", "")  # not a message
        self.problem_in_analysis = self.analysis.get("Hot functions")  # not a message
        self.tests, self.output, self.corpus, self.lines = map(facts, ("tests", "same_output", "corpus", "lines"))
        self.before, self.after = (
            Shares.of(report.done(f"profile_{side}", edit.round)) for side in ("before", "after")
        )
        release, debug = facts("profile_before"), facts("profile_debug")
        self.hot_lines: list[dict[str, Any]] = release.get("lines") or debug.get("lines", [])
        self.lines_build = "Release" if release.get("lines") else "Debug"
        patch, base = (edit.dir / PATCH).read_bytes(), edit.facts["base"]
        self.changes = diffs.describe(patch, lambda path: (text(base, path), text(self.source, path)))
        self.excerpt = diffs.excerpt(self.changes)
        self.test_files = list(filter(matcher(report.context.params["tests.files"]).search, edit.facts["files"]))
        files = {link: (report.done(argument, edit.round), name) for link, (argument, name) in _FILES.items()}
        files |= {"pairs.csv": (measure, "pairs.csv"), "first-look.csv": (first_look, "pairs.csv")}
        if debug.get("reused"):
            files["debug.svg"] = None, ""
        self.links = {link: report.attach(*file, f"round-{edit.round}/{link}") for link, file in files.items()}

    @property
    def output_verdict(self) -> str:
        """A flow may leave out the step that compares the output. The timed runs compare it too."""
        if self.output and self.output["verdict"] != "unsteady":
            return str(self.output["verdict"])
        return "same" if self.measure.facts["outputs_compared"] else "unsteady"

    @property
    def hot(self) -> list[str]:
        return list(dict.fromkeys(name for shares in (self.before, self.after) if shares for name in shares.hot))

    @property
    def hottest(self) -> dict[str, Any] | None:
        """The hottest function that the edit touched, or else the hottest of all."""
        spots = self.before.facts["hotspots"] if self.before else []
        touched = tuple(name for change in self.changes for name in change.functions)
        return next((spot for spot in (*(s for s in spots[:5] if s["short"].endswith(touched)), *spots)), None)


def accepted(report: Report) -> Iterator[Optimisation]:
    for edit in report.rounds("edit"):
        first, second = report.done("measure", edit.round), report.done("remeasure", edit.round)
        if edit.state == "done" and (measure := second or first) and measure.facts["verdict"] == "faster":
            yield Optimisation(report, edit, measure, first if second else None)


def what_was_compared(rounds: list[Optimisation]) -> str:
    """A sentence for the step's summary, which the page leads with."""
    verdicts = {each.output_verdict for each in rounds}
    if "unsteady" in verdicts:
        return t("The compiler's output was not compared.")
    if any(each.output.get("reason") for each in rounds):
        return t("The edit's note lets the compiler's output change.")
    others = min(each.corpus.get("agreed", 0) for each in rounds)
    inputs = t("the workload and {:# other input|# other inputs}", others) if others else t("the workload alone")
    parts = [t("The output is the same as the baseline's on {}", inputs)]
    if "equivalent" in verdicts or any(each.corpus.get("equivalent") for each in rounds):
        parts = [t("The output is equivalent to the baseline's on {}", inputs)]
    if total := sum(each.lines.get("lines", 0) for each in rounds):
        unreached = sum(len(each.lines.get("unreached", ())) for each in rounds)
        parts.append(t("{:,} of {:,} changed lines ran", total - unreached, total))
    return t("{}.", clauses(parts))
