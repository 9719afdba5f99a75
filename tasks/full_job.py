"""Run the whole job on the fix, since the small reproduction leaves most of it out."""

from __future__ import annotations

from typing import Any

from passgate.language import t
from passgate.task import LOG, Context, Fact

from ._debug.debugging import BuiltSource, describe, with_build
from ._debug.shared_facts import CANNOT_START, OF_BUILD

FACTS = {"seconds": Fact("float", "How long the job took."), "cannot_start": CANNOT_START, **OF_BUILD}


@with_build
def run(context: Context, source: BuiltSource) -> dict[str, Any]:
    params = context.params
    limit, pattern = params["debug.job_timeout"], params["debug.pattern"] or ""
    failure = source.run("debug.job", context.out / LOG, limit=limit, pattern=pattern)
    seconds = context.processes[-1]["seconds"]
    context.summary = t("it passed in {:.1f} s", seconds)
    return {"seconds": seconds, "cannot_start": bool(failure and failure.cannot_start), **describe(failure)}
