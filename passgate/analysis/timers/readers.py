"""The timings readers that need no log. Nothing heavy is imported here."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from passgate.analysis.timings import _text
from passgate.analysis.timings.model import Execution, Problem, Timings
from passgate.language import phrase, sentences, t

FUNCTION, PROCESS = TIMERS = ("function", "process")
TIME_THE_CALLER = phrase(
    "To time more than this function, `passgate revert` keeps your change under a git ref; then name its caller in "
    "timings.function, or set timings.reader to process, and `passgate run --restart`."
)


def cut_short(name: str) -> Problem:
    way_on = t("If a time limit stopped the workload, raise it; then run the workload again.")
    return Problem("cut", sentences([t("The workload did not run to its end, so {} has no time.", name), way_on]), name)


def of_process(name: str, wall: float, cpu: float, ended: bool) -> Timings:
    """The whole command as one execution of the Pass `name`. `ended` is that it exited by itself."""
    if not ended:
        return Timings(problems=[cut_short(name)], unfinished={name: datetime.now() - timedelta(seconds=wall)})
    return Timings([Execution(name, "", round(wall * 1e6), cpu_us=round(cpu * 1e6))])


def untimed(name: str, ended: bool) -> Timings:
    """A run with the timer off. The time is given as 0, which stands for unknown."""
    return Timings([Execution(name, "", 0)], problems=[] if ended else [cut_short(name)])


def add_steps(timings: Timings, logs: Sequence[Path]) -> None:
    """Step timers are lines that the workload prints, with these readers too."""
    for path in _text.files(logs):
        deque(_text.lines(path, timings.steps), maxlen=0)
