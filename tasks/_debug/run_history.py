"""What the end of a debug run does not show. From the journal and git; nothing vouches for a replaced step's files."""

from __future__ import annotations

from collections import Counter
from typing import Any

from passgate.analysis.diffs import describe
from passgate.errors import ToolError
from passgate.task import Context, Receipt, StepRun, cause_of, matcher

_MUST_PASS = ("recheck", "job", "test")


def not_kept(context: Context, fix: StepRun) -> list[dict[str, Any]]:
    """Each other fix that was handed in, with the last thing that spoke against it. Not one that was only added to."""
    receipts = context.history.receipts
    others = {each.source: each for each in receipts if each.step == fix.step.id and each.outcome == "done"}
    faults = {each.source: fault for each in receipts if (fault := _fault(each))}
    assert fix.receipt
    return [
        {"files": each.facts["files"], "size": each.facts["size"], "fault": faults.get(source)}
        for source, each in others.items()
        if source != fix.receipt.source
        if source in faults or not _lives_on(context, each, fix.receipt)
    ]


def _lives_on(context: Context, earlier: Receipt, final: Receipt) -> bool:
    """Whether the final fix makes every change that the earlier one made, apart from its tests."""
    is_test = matcher(context.params["debug.test_files"]).search

    def lines(receipt: Receipt) -> Counter[tuple[str, str]]:
        changes = describe(context.repository.diff(receipt.facts["base"], receipt.source))
        changes = [change for change in changes if not is_test(change.path)]
        return Counter((change.path, line) for change in changes for line in change.text if line[:1] in ("+", "-"))

    try:
        return lines(earlier) <= lines(final)
    except ToolError:  # git no longer has that source
        return False


def second_tries(context: Context) -> list[dict[str, Any]]:
    """The checks that the final source failed, and then passed with the same settings."""
    final = {
        step_run.step.id: step_run.receipt
        for step_run in context.steps
        if step_run.step.id in _MUST_PASS and step_run.receipt
    }
    faults = {
        each.step: fault
        for each in context.history.receipts
        if (last := final.get(each.step)) and (each.source, each.settings) == (last.source, last.settings)
        if each.facts.get("failure") and (fault := _fault(each))
    }
    return list(faults.values())


def stale_libraries(context: Context) -> list[tuple[str, str]]:
    """Each step that was refused for one, with the library."""
    found = ((each.step, name) for each in context.history.receipts for name in each.facts.get("stale", []))
    return list(dict.fromkeys(found))


def _fault(receipt: Receipt) -> dict[str, Any] | None:
    facts, where = receipt.facts, {"step": receipt.step}
    if receipt.step not in (*_MUST_PASS, "test-without-fix") or facts.get("stale"):
        return None
    if receipt.step in _MUST_PASS and facts.get("cannot_start"):  # a mistyped command says nothing of the fix
        return None
    if receipt.outcome == "failed":
        return where | {"kind": "broken", "text": cause_of(receipt.message)}
    if receipt.step in _MUST_PASS and facts.get("failure"):
        return where | {"kind": "same" if facts.get("same") else "fails", "failure": facts["failure"]}
    if receipt.step not in _MUST_PASS and facts and not facts["failure"] and not facts["has_fix"]:
        return where | {"kind": "blind"}
    return None
