"""The report of a triage: how each stage stands, its attempts, and what changed between them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from passgate._util.templating import render
from passgate.analysis import diffs
from passgate.language import clauses, listed, t
from passgate.reports.writer import Report, result_of
from passgate.task import Attempt, Context, Receipt, show

_STAGE_TASKS = ("sanitize", "overflow", "compare", "npu_profile")
_KEY_PACKAGES = ("torch", "numpy", "mind", "paddle", "onnx", "transformers", "triton", "vllm", "pypto")
_NATIVE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cce", ".asc", ".pyx", ".rs", ".so")
_MOST_DIFF_LINES = 80


@dataclass(frozen=True)
class Changes:
    files: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)
    environment: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        """A source file and its header are one thing."""
        stems = {name.rpartition("/")[2].partition(".")[0] or name for name in self.files}
        return len(stems) + len(self.settings) + len(self.environment) + len(self.inputs)


@dataclass(frozen=True)
class StageAttempt:
    number: int
    attempt: Attempt
    after: StageAttempt | None
    """The same stage's attempt before this one."""
    changes: Changes

    @property
    def verdict(self) -> str:
        return str(self.attempt.receipt.facts.get("verdict", "error"))

    @property
    def follows_several_changes(self) -> bool:
        return bool(self.after and self.after.verdict == "fail" and self.changes.count > 1)

    @property
    def is_unexplained(self) -> bool:
        """The finding went away, and nothing was seen to change."""
        fixed = bool(self.after and self.after.verdict == "fail" and self.verdict in ("pass", "warning"))
        return fixed and not self.changes.count and not self.attempt.receipt.facts["imported"]


def _differing(old: dict[str, object], new: dict[str, object]) -> list[str]:
    keys = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    return [f"{key}: {show(old.get(key))} → {show(new.get(key))}" for key in keys]


def _changes(context: Context, old: Receipt, new: Receipt) -> Changes:
    # An attempt that ended early read fewer settings, which is no change.
    read_by_both = old.settings.keys() & new.settings.keys()
    then, now = old.facts.get("environment"), new.facts.get("environment")
    return Changes(
        files=context.repository.changed(old.source, new.source),
        settings=_differing(*({key: receipt.settings[key] for key in read_by_both} for receipt in (old, new))),
        environment=_differing(then, now) if then and now else [],
        inputs=sorted(name for name in old.inputs.keys() & new.inputs.keys() if old.inputs[name] != new.inputs[name]),
    )


def _story(context: Context) -> list[StageAttempt]:
    story: list[StageAttempt] = []
    for attempt in context.attempts():
        if attempt.step.task in _STAGE_TASKS and attempt.receipt.outcome != "skipped":
            before = next((each for each in reversed(story) if each.attempt.step is attempt.step), None)
            changes = _changes(context, before.attempt.receipt, attempt.receipt) if before else Changes()
            story.append(StageAttempt(len(story) + 1, attempt, before, changes))
    return story


def write(context: Context) -> dict[str, Any]:
    report, story = Report(context), _story(context)
    stages = [step_run for step_run in context.steps if step_run.step.task in _STAGE_TASKS]
    latest = {each.attempt.step.id: each for each in story}
    taken = {each.step.id: each.facts for each in stages if each.state == "done"}
    environments = {stage: each["environment"] for stage, each in taken.items() if each["environment"]}
    findings, last = [each for each in story if each.verdict == "fail"], list(environments.values())[-1:]
    left_open = [stage for stage, each in latest.items() if each.verdict not in ("pass", "warning")]
    unchecked = [each.step.id for each in stages if each.step.task == "sanitize" and each.state != "done"]
    # To find nothing to check is no finding, so it is not held against the reason that is then given.
    left_open = [stage for stage in left_open if stage not in unchecked or _last_finding_stands(story, stage)]
    source = context.step_run.source
    files = context.repository.files(source) if unchecked and source else []
    facts = {
        "language": report.language,
        "findings": len(findings),
        "left_open": left_open,
        "unchecked_code": [name for name in files if name.endswith(_NATIVE)],
        "several_changes": [
            f"{each.number} ({each.attempt.step.id})" for each in story if each.follows_several_changes
        ],
        "unexplained": [each.attempt.step.id for each in story if each.is_unexplained],
        "other_environment": [stage for stage, values in environments.items() if [values] != last],
    }
    stack = context.args["environment"]
    report.attach(stack, "environment.json")
    report.write(
        "triage_report.md",
        "triage",
        source=source,
        stages=stages,
        details={stage: _details(report, latest[stage].attempt) for stage in taken},
        story=story,
        findings=[_finding(report, each, story) for each in findings],
        environment=stack.facts,
        shown={key: value for key, value in stack.facts["values"].items() if _is_shown(*key.split(".")[:2])},
        facts=facts,
    )
    warned = [stage for stage, each in taken.items() if each["verdict"] == "warning"]
    parts = [t("passed {}, after {:# finding|# findings}", listed(taken), len(findings))]
    parts += [t("warnings from {}", listed(warned))] if warned else []
    parts += [t("{} did not pass, and was then left out", listed(left_open))] if left_open else []
    parts += [t("no memory check")] if unchecked else []
    context.summary = clauses(parts)
    return facts


def _last_finding_stands(story: list[StageAttempt], stage: str) -> bool:
    verdicts = [each.verdict for each in story if each.attempt.step.id == stage]
    return [verdict for verdict in verdicts if verdict in ("pass", "warning", "fail")][-1:] == ["fail"]


def _is_shown(group: str, name: str = "") -> bool:
    return group != "package" or name.startswith(_KEY_PACKAGES)


def _details(report: Report, attempt: Attempt) -> dict[str, Any] | None:
    """An attempt's full result and pictures; None if its files are no longer as they were recorded."""
    if not (folder := attempt.step_run.dir) or not report.context.history.is_intact(attempt.receipt):
        return None
    kept, drawn = result_of(attempt.step_run), sorted(folder.glob("*.svg"))
    pictures = [report.attach(attempt.step_run, path.name, f"{folder.name}-{path.name}") for path in drawn]
    return {"text": render(f"findings/{kept['subject']}.md.j2", result=kept["result"]), "pictures": pictures}


def _finding(report: Report, found: StageAttempt, story: list[StageAttempt]) -> dict[str, Any]:
    following = next((each for each in story if each.after is found), None)
    old, new = found.attempt.receipt.source, following.attempt.receipt.source if following else None
    diff = diffs.excerpt(diffs.describe(report.context.repository.diff(old, new)), _MOST_DIFF_LINES)
    return {"found": found, "details": _details(report, found.attempt), "following": following, "diff": diff}
