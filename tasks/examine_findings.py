"""Read what a round of observation says of each hypothesis, and check the logs that it cites."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from passgate.analysis.debugging.hypotheses import Hypothesis, Mark, read_marks, says_why
from passgate.analysis.failures.lines import lines
from passgate.language import t
from passgate.task import Fact, StepRun, Submission, some

from ._debug.recorded_logs import recorded_logs
from ._debug.shared_facts import CONFIRMED, HYPOTHESES

FACTS = {
    "hypotheses": HYPOTHESES,
    "confirmed": CONFIRMED,
    "problems": Fact.of(list[str], "What is wrong with the marks."),
}


def hypotheses_before(step_runs: list[StepRun], step_run: StepRun) -> list[dict[str, Any]]:
    """Each hypothesis as the notes before this step left it. A mark is dropped if its hypothesis was rewritten."""
    known: dict[str, dict[str, Any]] = {}
    for note in step_runs[: step_runs.index(step_run)]:
        for each in note.facts.get("hypotheses", []) if note.step.waits else []:
            if known.get(each["id"], each)["text"] == each["text"]:
                known[each["id"]] = each
    return list(known.values())


def examine(submission: Submission) -> dict[str, Any]:
    logs = recorded_logs(submission.steps, submission.step_run)
    known = {each["id"]: Hypothesis(**each) for each in hypotheses_before(submission.steps, submission.step_run)}
    marks = read_marks(submission.section(0))
    marked = [mark.id for mark in marks]
    unmarked = (name for name, each in known.items() if each.state == "open" and name not in marked)
    problems = [t("{} is still open, and needs a line.", name) for name in unmarked]
    problems += [t("{} is marked twice.", name) for name in dict.fromkeys(marked) if marked.count(name) > 1]
    for mark in marks:
        problems += _problems(mark, logs)
        cited = [f"{_name(name, logs)}:{line}" if line else _name(name, logs) for name, line in mark.citations]
        text = known[mark.id].text if mark.id in known else mark.reason
        known[mark.id] = Hypothesis(mark.id, text, mark.state or "open", mark.reason, cited)
    return {
        "hypotheses": list(map(asdict, known.values())),
        "confirmed": [name for name, each in known.items() if each.state == "confirmed"],
        "problems": problems,
    }


def _name(cited: str, logs: Mapping[str, Path]) -> str:
    """People also give a log's path."""
    return next((name for name, path in logs.items() if cited == name or f"/{path}".endswith(f"/{cited}")), cited)


def _problems(mark: Mark, logs: Mapping[str, Path]) -> Iterator[str]:
    if not mark.state:
        yield t("{} must begin with confirmed, refuted or open.", mark.id)
    elif not says_why(mark):
        yield t("{} does not say why it is marked so.", mark.id)
    if not mark.citations:
        yield t("{} cites no log. Name one, such as {}.", mark.id, next(iter(logs), "NAME.log"))
    for cited, line in mark.citations:
        if (name := _name(cited, logs)) not in logs:
            yield t("{} cites {}, which this run has not recorded. There are: {}.", mark.id, cited, some(list(logs)))
        elif line is not None and all(number != line for number, _ in lines(logs[name])):
            yield t("{} cites line {} of {}, which has no such line.", mark.id, line, name)
