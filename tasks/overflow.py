"""Dump the program's operators, or take a dump, and find the first that makes Inf or NaN."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passgate.analysis.overflow.find import find_overflow
from passgate.errors import InputError
from passgate.task import Context, Setup, SetupCheck

from ._triage import triage_stages

ARGUMENTS = {"files": triage_stages.FILES}
FACTS = triage_stages.FACTS


def check(setup: Setup) -> Iterator[SetupCheck]:
    return triage_stages.check(setup, "overflow")


def run(context: Context) -> dict[str, Any]:
    # Many programs stop at a NaN loss, and then their dump says why. It cannot clear them, since it may be cut short.
    raw = triage_stages.obtain(context, "overflow", may_fail=True)
    failure = context.failure("overflow.command", raw.outcome) if raw.outcome and not raw.outcome.ok else None
    try:
        result = find_overflow(raw.path, context.params["overflow.replay"] or None, context.params["overflow.accept"])
    except InputError as error:
        raise failure or error from None
    if failure and result.verdict != "fail":
        raise failure
    return triage_stages.conclude(context, raw, result, "overflow")
