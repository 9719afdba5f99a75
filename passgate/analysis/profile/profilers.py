"""Chooses between perf, gperftools and py-spy, and records with any of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from passgate.analysis.profile import gperftools, perf, pyspy
from passgate.analysis.profile.execs import forget_wrappers
from passgate.errors import InputError, ToolError, near_miss
from passgate.language import listed, sentences, t

TOOLS = ("auto", "perf", "gperftools", "py-spy")


@dataclass(frozen=True)
class Profiler:
    name: Literal["perf", "gperftools", "py-spy", "command"]
    counters: bool
    description: str
    """That it is the one, why, and what it lacks."""

    @contextmanager
    def recording(self, output: Path, stacks: Literal["fp", "dwarf"], frequency: int) -> Iterator[list[str]]:
        """The words to put before a command. `output` is ready afterwards. gperftools always has DWARF stacks."""
        if self.name == "gperftools":
            with gperftools.recording(output, frequency) as under:
                yield under
        elif self.name == "py-spy":
            yield pyspy.record_command(output, frequency)
        else:
            yield perf.record_command(output, stacks, frequency, self.counters)
            if output.is_file():
                forget_wrappers(output)


def choose(
    tool: str = "auto",
    probe_perf: Callable[[], perf.PerfSupport] = perf.probe,
    probe_gperftools: Callable[[], str] = gperftools.failure,
    probe_pyspy: Callable[[], str] = pyspy.failure,
) -> Profiler:
    """A profiler that has just been seen to take samples here, perf for preference. Raises ToolError if none does."""
    if tool not in TOOLS:
        raise InputError(t("the profiler must be one of {}, not '{}'.", listed(TOOLS), tool) + near_miss(tool, TOOLS))
    if tool == "py-spy":
        if failure := probe_pyspy():
            raise ToolError(failure)
        return Profiler("py-spy", False, t("The profiler is py-spy, for Python's frames."))
    no_perf = ""
    if tool != "gperftools":
        if (support := probe_perf()).usable:
            lacking = support.why and t("The profiler is perf. {}", support.why)
            return Profiler("perf", support.counters, lacking or t("The profiler is perf, with hardware counters."))
        if tool == "perf":
            raise ToolError(t("{} Or set profile.tool to auto: gperftools needs no privilege.", support.why))
        no_perf = support.why
    if failure := probe_gperftools():
        if no_perf:
            raise ToolError(t("No profiler works here. Either of two is enough. (1) {} (2) {}", no_perf, failure))
        raise ToolError(t("{} Or set profile.tool to auto, to try perf.", failure))
    most = gperftools.highest_frequency()
    text = t("The profiler is gperftools: at most {} samples a second, no kernel frames, no hardware counters.", most)
    return Profiler("gperftools", False, sentences([text, no_perf]))
