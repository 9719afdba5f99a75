"""Dump the program's operators, or take a dump, and find the first that makes Inf or NaN."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passgate.analysis.overflow.find import find_overflow
from passgate.engine.context import Context
from passgate.engine.preflight import Finding, Setup

from . import _stages

ARGUMENTS = {"files": _stages.FILES}


def check(setup: Setup) -> Iterator[Finding]:
    return _stages.check(setup, "overflow")


def run(context: Context) -> dict[str, Any]:
    raw = _stages.obtain(context, "overflow")
    result = find_overflow(raw.path, context.params["overflow.replay"] or None, context.params["overflow.accept"])
    return _stages.conclude(context, raw, result, "overflow")
