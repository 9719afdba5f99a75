"""Chooses between perf and gperftools, and records with either."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from passgate.analysis.profile import gperftools, perf
from passgate.analysis.profile.execs import forget_wrappers
from passgate.errors import InputError, ToolError, near_miss

TOOLS = ("auto", "perf", "gperftools")


@dataclass(frozen=True)
class Profiler:
    name: Literal["perf", "gperftools"]
    counters: bool
    description: str
    """That it is the one, why, and what it lacks."""

    def recording(
        self, output: Path, stacks: Literal["fp", "dwarf"], frequency: int
    ) -> AbstractContextManager[list[str]]:
        """The words to put before a command. `output` is ready afterwards. gperftools always has DWARF stacks."""
        if self.name == "gperftools":
            return gperftools.recording(output, frequency)
        return _perf_recording(output, perf.record_command(output, stacks, frequency, self.counters))


@contextmanager
def _perf_recording(output: Path, command: list[str]) -> Iterator[list[str]]:
    yield command
    if output.is_file():
        forget_wrappers(output)


def choose(
    tool: str = "auto",
    probe_perf: Callable[[], perf.PerfSupport] = perf.probe,
    probe_gperftools: Callable[[], str] = gperftools.failure,
) -> Profiler:
    """A profiler that has just been seen to take samples here, perf for preference. Raises ToolError if none does."""
    if tool not in TOOLS:
        raise InputError(f"the profiler must be one of {', '.join(TOOLS)}, not '{tool}'.{near_miss(tool, TOOLS)}")
    no_perf = ""
    if tool != "gperftools":
        if (support := probe_perf()).usable:
            lacks = f". {support.why}" if support.why else ", with hardware counters."
            return Profiler("perf", support.counters, f"The profiler is perf{lacks}")
        if tool == "perf":
            raise ToolError(f"{support.why} Or set profile.tool to auto: gperftools needs no privilege.")
        no_perf = support.why
    if failure := probe_gperftools():
        if no_perf:
            raise ToolError(f"No profiler works here, and either of two would do. (1) {no_perf} (2) {failure}")
        raise ToolError(f"{failure} Or set profile.tool to auto, to try perf.")
    limits = f"at most {gperftools.highest_frequency()} samples a second, no kernel frames and no hardware counters"
    return Profiler("gperftools", False, f"The profiler is gperftools: {limits}. {no_perf}".strip())
