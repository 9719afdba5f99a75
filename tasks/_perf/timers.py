"""The workload's timer, where timings.reader names one in place of a log."""

from __future__ import annotations

import re
from pathlib import Path

from passgate.analysis.timers.function import FunctionTimer
from passgate.analysis.timers.naming import frame_pattern
from passgate.analysis.timers.readers import FUNCTION, PROCESS, TIMERS
from passgate.analysis.timers.tail_calls import tail_called
from passgate.task import Context, Settings, StepRun

from .building import INSTALL


def has_no_log(params: Settings) -> bool:
    return params["timings.reader"] in TIMERS


def timed_function(params: Settings) -> str | None:
    return params["timings.function"] or params["pass"] if params["timings.reader"] == FUNCTION else None


def timed_name(params: Settings) -> str:
    """The name under which the timer's one Pass is ranked."""
    return str(params["pass"] or timed_function(params) or PROCESS)


def frame_of(params: Settings) -> str | None:
    """The regular expression for the Pass's frames in a profile. By default, they are those that are timed."""
    if frame := params["profile.frame"]:
        return str(frame)
    if function := timed_function(params):
        return frame_pattern(function)
    return "." if params["timings.reader"] == PROCESS else None


def frame_with_tail_calls(params: Settings, build: StepRun | None) -> str | None:
    """`frame_of`, with the functions that the timed one ends by jumping to. None if there are none."""
    if params["profile.frame"] or not (function := timed_function(params)) or not (build and build.dir):
        return None
    names = {name for file in build.facts["binaries"] for name in tail_called(build.dir / INSTALL / file, function)}
    return "|".join([frame_pattern(function), *(f"^{re.escape(name)}$" for name in sorted(names))]) if names else None


def timer_for(context: Context, build: StepRun | None) -> FunctionTimer | None:
    """With a build, only its own files count: a library's function of the same name must not stand in for it."""
    if not (function := timed_function(context.params)):
        return None
    binaries = [Path(build.dir, INSTALL, name) for name in build.facts["binaries"]] if build and build.dir else None
    return FunctionTimer(function, context.repository.cache / "timers", binaries)
