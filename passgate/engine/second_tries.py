"""Candidates that a step sent back, and later passed with nothing changed.

Such a retry is allowed, since the machine may have been at fault. But a test that fails one time in three passes in
the end too, so the run says what happened. A retry after a change of a setting or an input is no second try.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from passgate.engine import gates
from passgate.engine.history import Receipt
from passgate.engine.reasons import Reason, cause_of
from passgate.engine.run import Run
from passgate.engine.slots import Slot, fact_names

_Attempts = dict[tuple[str, int, str | None], list[Receipt]]


def second_tries(run: Run, slots: list[Slot]) -> Iterator[Reason]:
    """A warning for each, in whichever round."""
    attempts: _Attempts = defaultdict(list)
    for receipt in run.history.receipts:
        attempts[receipt.step, receipt.round, receipt.source].append(receipt)
    for slot in slots:
        if slot.state != "done" or not slot.receipt or slot.step.waits or not _can_reject(slot):
            continue
        earlier = attempts[slot.step.id, slot.round, slot.receipt.source][:-1]
        causes = [
            cause for each in earlier if (cause := _rejection(run, slot, each)) and _same_terms(slot, each, attempts)
        ]
        if causes:
            times = "once" if len(causes) == 1 else f"{len(causes)} times"
            first_line = cause_of(causes[-1])
            message = f"It rejected round {slot.round}'s candidate {times}, then passed it unchanged: {first_line}"
            yield Reason("sufficient", message, slot.step.id, "A check that fails only sometimes proves little.")


def _can_reject(slot: Slot) -> bool:
    return slot.step.reopen_on_failure or any(condition.otherwise == "reopen" for condition in slot.step.expect)


def _rejection(run: Run, slot: Slot, receipt: Receipt) -> str | None:
    """By today's other evidence, so that a rejection which a mended note has answered does not count."""
    if receipt.outcome != "done":
        killed = any(each["ending"] == "killed" for each in receipt.processes)
        return receipt.message if receipt.outcome == "failed" and slot.step.reopen_on_failure and not killed else None
    for condition, reason in gates.unmet_conditions(run, slot, slot.step.expect, facts=fact_names(receipt.facts)):
        if condition.otherwise != "warn":
            return reason.message if condition.otherwise == "reopen" else None
    return None


def _same_terms(slot: Slot, rejected: Receipt, attempts: _Attempts) -> bool:
    """Whether all that the attempt and those before it read is as it was. One that ended early has read less."""
    for now in (each.receipt for each in (slot, *slot.upstream.values()) if each.receipt):
        until_then = (each for each in reversed(attempts[now.step, now.round, now.source]) if each.seq <= rejected.seq)
        then = next(until_then, now)
        if now.settings | then.settings != now.settings or now.inputs | then.inputs != now.inputs:
            return False
    return True
