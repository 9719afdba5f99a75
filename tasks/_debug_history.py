"""What the end of a debug run does not show. From the journal alone: nothing vouches for a superseded step's files."""

from __future__ import annotations

from typing import Any

from passgate.engine.context import Context
from passgate.engine.history import Receipt
from passgate.engine.slots import Slot

_MUST_PASS = ("recheck", "job", "test")


def not_kept(context: Context, fix: Slot) -> list[dict[str, Any]]:
    """Each other fix that was handed in, with the last thing that spoke against it."""
    receipts = context.run.history.receipts
    others = {each.source: each for each in receipts if each.step == fix.step.id and each.outcome == "done"}
    faults = {each.source: fault for each in receipts if (fault := _fault(each))}
    assert fix.receipt
    return [
        {"files": each.facts["files"], "size": each.facts["size"], "fault": faults.get(source)}
        for source, each in others.items()
        if source != fix.receipt.source
    ]


def second_tries(context: Context) -> list[dict[str, Any]]:
    """The checks that the final source failed, and then passed with the same settings."""
    final = {slot.step.id: slot.receipt for slot in context.slots if slot.step.id in _MUST_PASS and slot.receipt}
    faults = {
        each.step: fault
        for each in context.run.history.receipts
        if (last := final.get(each.step)) and (each.source, each.settings) == (last.source, last.settings)
        if each.facts.get("failure") and (fault := _fault(each))
    }
    return list(faults.values())


def stale_libraries(context: Context) -> list[tuple[str, str]]:
    """Each step that was refused for one, with the library."""
    found = ((each.step, name) for each in context.run.history.receipts for name in each.facts.get("stale", []))
    return list(dict.fromkeys(found))


def _fault(receipt: Receipt) -> dict[str, Any] | None:
    facts, where = receipt.facts, {"step": receipt.step}
    if receipt.step not in (*_MUST_PASS, "test-without-fix") or facts.get("stale"):
        return None
    if receipt.outcome == "failed":
        return where | {"kind": "broken", "text": receipt.message.partition("\n")[0].partition(" The end of ")[0]}
    if receipt.step in _MUST_PASS and facts.get("failure"):
        return where | {"kind": "same" if facts.get("same") else "fails", "failure": facts["failure"]}
    if receipt.step not in _MUST_PASS and facts and not facts["failure"] and not facts["has_fix"]:
        return where | {"kind": "blind"}
    return None
