"""Profile the program, or take a profile, and say where its time goes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from passgate.analysis.npu.analyse import analyse
from passgate.analysis.npu.snapshot import write_snapshot
from passgate.analysis.npu.timeline import draw
from passgate.errors import ToolError
from passgate.language import phrase, t
from passgate.task import Context, Setup, SetupCheck

from ._triage import triage_stages

ARGUMENTS = {"files": triage_stages.FILES}
FACTS = triage_stages.FACTS


def check(setup: Setup) -> Iterator[SetupCheck]:
    if (limit := setup.params["profile.max_slowdown"]) >= 1:
        why = phrase("profile.max_slowdown is a fraction, so {0:g} allows {0:.0%}. For {0:g}%, give {1:g}.")
        yield SetupCheck("warning", t(why, limit, limit / 100))
    yield from triage_stages.check(setup, "profile")


def run(context: Context) -> dict[str, Any]:
    with nullcontext() if context.args["files"].state == "done" else context.alone():
        raw = triage_stages.obtain(context, "profile")
    if raw.lack:
        raise ToolError(raw.lack)
    baseline = context.params["profile.baseline"]
    result = analyse(raw.path, baseline and context.input(baseline), context.params["profile.max_slowdown"])
    if result.pace:
        write_snapshot(result, context.out / "snapshot.json")
        draw(result, context.out / "timeline.svg")
    return triage_stages.conclude(context, raw, result, "npu")
