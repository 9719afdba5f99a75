"""What a reviewer reads first of an optimisation: the top of the pull request's comment, and of the page.

It is plain text with code in backticks, as any message is, so the journal keeps it in both languages.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from passgate.analysis.timings import work
from passgate.analysis.timings.proof import noise_left_out
from passgate.analysis.timings.units import duration
from passgate.language import clauses, listed, sentences, t
from passgate.reports import _passes, figures
from passgate.reports._rounds import Optimisation, what_was_compared
from passgate.reports.perf import PerfReport
from passgate.reports.quoting import first_line
from passgate.task import some

_MOST_CAUSES = 3
_MOST_CHARACTERS = 200
_MOST_IN_A_COMMAND = 100


class Point(NamedTuple):
    label: str
    text: str


def lead(report: PerfReport, facts: dict[str, Any], size: int | None) -> dict[str, Any]:
    workload = _passes.basics(report, size)["workload"]
    if (script := report.context.params["workload.script"] or "").startswith("/"):  # the folder is the author's alone
        workload["script"] = workload["script"].replace(script, script.rpartition("/")[2])
    points = [Point(t("Result"), _result(report, facts, workload)), *_causes(report.accepted)]
    if report.accepted:
        points += [Point(t("Patch"), _change(report.accepted)), Point(t("Checked"), _checked(report.accepted))]
    if report.ordinary:
        points.append(Point(t("Ordinary workloads"), report.ordinary.facts["result"]))
    return {
        "title": _title(facts),
        "points": [each._asdict() for each in points],
        "reproducible": bool(report.measured),
    }


def _code(text: object) -> str:
    words = " ".join(str(text).replace("`", "'").split())
    return f"`{words if len(words) <= _MOST_CHARACTERS else words[:_MOST_CHARACTERS] + '…'}`"


def _title(facts: dict[str, Any]) -> str:
    name = _code(facts["pass"])
    if work.by_instructions(facts):
        return work.claim_in_words(name, facts)
    if facts["verdict"] != "faster":
        return t("{}: no gain is proven", name)
    gain, factor = figures.percent(facts["gain"]), figures.factor(facts["speedup"])
    if facts["at_resolution"]:
        gain, factor = t("at least {}", gain), t("at least {}", factor)
    return t("{} takes {} less time: {} times as fast", name, gain, factor)


def _result(report: PerfReport, facts: dict[str, Any], workload: dict[str, Any]) -> str:
    script, measured, before = _code(workload["script"]), report.measured, duration(facts["before_us"])
    script = script if len(workload["script"]) <= _MOST_IN_A_COMMAND else t("the report's workload")
    where = t("{}, at size {}", script, workload["size"]) if workload["size"] else script
    said = [t("It stays at {} an execution on {}.", before, where)]
    if measured:
        low, high = (figures.percent(measured[key], measured["gain"]) for key in ("low", "high"))
        confidence = figures.setting_percent(measured["confidence"])
        said = [
            t("An execution went from {} to {} on {}.", before, duration(facts["after_us"]), where),
            t(
                "Over {} pairs of runs, the one-sided {} bounds on the gain are {} and {}.",
                facts["pairs"],
                confidence,
                low,
                high,
            ),
        ]
        said += [noise_left_out(measured.get("waits_left_out", False), measured.get("set_aside", 0))]
        counted = work.in_words(measured) if measured.get("instructions") else ""
        said = [counted, t("Less time is not claimed."), *said] if work.by_instructions(measured) else [*said, counted]
    said.append(workload["timed"])
    if report.basis == "real run":
        said.append(facts["target_result"])
    elif facts["target_met"] and report.basis != "workload":
        said.append(t("The target is met, only for the size measured."))
    elif facts["target_met"] is not None:
        said.append(t("The target is met.") if facts["target_met"] else t("The target is missed."))
    return sentences(said)


def _causes(rounds: list[Optimisation]) -> Iterator[Point]:
    """Of the rounds that saved the most time."""

    def saved(each: Optimisation) -> float:
        return float(each.measure.facts["before"]["total_us"] - each.measure.facts["after"]["total_us"])

    largest = sorted(rounds, key=saved)[-_MOST_CAUSES:]
    for each in (each for each in rounds if each in largest):
        problem = first_line(each.note.get("Problem") or each.problem_in_analysis or "", _MOST_CHARACTERS)
        problem = t("{}.", problem) if problem and not problem.endswith("…") else problem
        if text := sentences([problem, _hot(each)]):
            yield Point(t("Cause, round {}", each.round) if rounds[1:] else t("Cause"), text)


def _hot(each: Optimisation) -> str:
    if not (spot := each.hottest):
        return ""
    said = [t("{} took {:.0f}% of the Pass.", _code(spot["short"]), spot["share_pct"])]
    for line in each.hot_lines[:1]:
        place = _code(f"{line['file']}:{line['line']}")
        place = t("{} in the Debug build", place) if each.lines_build == "Debug" else place
        hottest = t("The hottest line, with {:.0f}%, was {}", line["share_pct"], place)
        said.append(t("{}: {}", hottest, _code(line["source"])) if line["source"] else t("{}.", hottest))
    return sentences(said)


def _change(rounds: list[Optimisation]) -> str:
    changes = [change for each in rounds for change in each.changes]
    files = some([_code(path) for path in dict.fromkeys(change.path for change in changes)], 3)
    added, removed = sum(change.added for change in changes), sum(change.removed for change in changes)
    size = t("{} (+{} −{} lines)", files, added, removed)
    size = t("{}, over {} rounds", size, len(rounds)) if rounds[1:] else size
    kinds = dict.fromkeys(filter(None, (first_line(each.note.get("Kind", "")) for each in rounds)))
    return t("{}.", clauses([listed(list(kinds)[:_MOST_CAUSES]), size]))


def _checked(rounds: list[Optimisation]) -> str:
    tests = rounds[-1].tests
    passed = t("{} of {} unit tests passed.", tests["passed"], tests["ran"]) if tests else t("No unit test was run.")
    return sentences([passed, what_was_compared(rounds)])
