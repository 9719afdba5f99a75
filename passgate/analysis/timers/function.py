"""Timing a named function or class, native or Python, in every process of a command."""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.analysis.python_hook import hook_python
from passgate.analysis.timers import native
from passgate.analysis.timers.inlining import KEEP, inlined_advice
from passgate.analysis.timers.naming import near_names, owners, parts_of
from passgate.analysis.timers.readers import TIME_THE_CALLER, cut_short
from passgate.analysis.timers.records import JUMPED, NOT_ATTACHED, Record, read_records
from passgate.analysis.timings.model import Execution, Problem, Timings
from passgate.analysis.timings.units import duration
from passgate.language import listed, phrase, sentences, t

# The timer calls these, and an interpreter's own functions are not the compiler's.
_SYSTEM = re.compile(r"(?:ld-|ld\.so|lib(?:c|dl|m|pthread|rt|gcc_s|stdc\+\+)[.-]|(?:lib)?python[\d.]|(?:ba|da)?sh$)")
_DEFINITION = re.compile(rb"^[ \t]*(?:async +def|def|class) +(\w+)", re.MULTILINE)
_NOTABLE_COST = 0.05
_MOST_LISTED = 5
_OTHERWISE = phrase("Name a function that calls it in timings.function, or set timings.reader to process.")


@dataclass
class Reading:
    """What was timed in one command. It is filled in once the command has ended."""

    env: dict[str, str]
    """The variables that the command needs."""
    records: list[Record] = field(default_factory=list)
    timed: list[str] = field(default_factory=list)
    untimed: list[str] = field(default_factory=list)
    """Functions that have the name, and cannot take the timer."""
    sources: list[Path] = field(default_factory=list)
    """The Python files that were loaded."""
    unfinished: datetime | None = None

    @property
    def calls(self) -> int:
        return sum(record.calls for record in self.records)


class FunctionTimer:
    def __init__(self, function: str, cache: Path, binaries: Sequence[Path] | None = None) -> None:
        """Native code is looked for in `binaries`. Without them, it is looked for in what `learn` is given."""
        self.function, self._cache, self._learns = function, cache, binaries is None
        self._memory = cache / f"files-{hashlib.sha256(function.encode()).hexdigest()[:16]}"
        self._binaries = list(map(Path, _lines(self._memory))) if binaries is None else list(binaries)
        self._searched = list(binaries or ())

    def learn(self, reading: Reading, loaded: Iterable[Path]) -> bool:
        """Whether the command must run again, since nothing was timed and a file that it loaded has the function."""
        if reading.calls or not self._learns:
            return False
        self._searched = sorted({real for path in loaded if not _SYSTEM.match((real := path.resolve()).name)})
        new = [path for path in self._searched if path not in self._binaries and native.find(path, self.function).plan]
        if new:
            self._binaries = [*filter(Path.exists, self._binaries), *new]
            self._cache.mkdir(parents=True, exist_ok=True)
            self._memory.write_bytes(b"".join(os.fsencode(path) + b"\n" for path in self._binaries))
        return bool(new)

    @contextmanager
    def attached(self, env: Mapping[str, str | None]) -> Iterator[Reading]:
        """Run the command within this. `env` is what it would have had."""

        def before(name: str, value: object) -> dict[str, str]:
            return {name: ":".join(filter(None, [str(value), env.get(name)]))}

        found = [native.find(path, self.function) for path in self._binaries]
        # Not in the run's own folder, whose path may hold a space or a colon: those variables cannot.
        with TemporaryDirectory(prefix="passgate-timer-") as scratch:
            folder = Path(scratch)
            (folder / "name").write_text(" ".join(parts_of(self.function)), "utf-8")
            reading = Reading(hook_python(Path(__file__).with_name("_python.py"), folder, env))
            if plan := b"".join(each.plan for each in found):
                (folder / "plan").write_bytes(plan)
                (folder / "timer.so").symlink_to(native.library(self._cache).absolute())
                reading.env |= before("LD_PRELOAD", folder / "timer.so") | {"PASSGATE_TIMER": scratch}
                reading.env |= before("ASAN_OPTIONS", "verify_asan_link_order=0")
            yield reading
            in_native, in_python = (read_records(folder.glob(f"{kind}.*")) for kind in ("native", "python"))
            # Where a Python function and the native one that it calls share the name, the outer one counts.
            if _weight(in_native) > _weight(in_python) or not _lines(folder / "timed"):
                reading.records = in_native
                reading.timed = [name for each in found for name in each.timed if in_native or not self._learns]
                reading.untimed = [name for each in found for name in each.unmovable]
            else:
                reading.records, reading.timed = in_python, _lines(folder / "timed")
            reading.untimed += _lines(folder / "untimed")
            reading.sources = list(map(Path, _lines(folder / "sources")))
            if since := min(filter(None, (record.since for record in reading.records)), default=None):
                reading.unfinished = datetime.now() - timedelta(seconds=(time.monotonic_ns() - since) / 1e9)

    def timings(self, reading: Reading, name: str, ended: bool, *, edited: bool = False) -> Timings:
        """All calls together are one execution of the Pass `name`.

        `ended` is that the command exited by itself, and `edited` that the function was timed before an edit.
        """
        records = reading.records
        timings = Timings(unfinished={name: reading.unfinished} if reading.unfinished else {})
        if reading.calls:
            us, cpu_us = (round(sum(each.net(each[clock]) for each in records) / 1000) for clock in (0, 1))
            cost = round(sum(record.cost for record in records) / 1000)
            timings.executions.append(Execution(name, "", us, cpu_us=cpu_us, calls=reading.calls, timer_us=cost))
            timings.caveats.extend(self._caveats(reading, us, cost))
        if not ended:
            timings.problems.append(cut_short(name))
        elif why := self._unsound(reading):
            timings.problems.append(Problem("lost", why, name))
        elif not reading.calls:
            timings.problems.append(Problem("absent", self._lost() if edited else self._absent(reading), name))
        return timings

    def _unsound(self, reading: Reading) -> str | None:
        if any(record.flags & NOT_ATTACHED for record in reading.records):
            why = t("The system did not let the timer attach to {} in memory.", self.function)
            return sentences([why, t("Set timings.reader to process.")])
        if any(record.flags & JUMPED for record in reading.records):
            return sentences([t("{} was left by longjmp, so its end is not known.", self.function), t(_OTHERWISE)])
        if reading.unfinished:
            why = t("A process was killed, or replaced by exec, inside {}, so its end is not known.", self.function)
            return sentences([why, t("Name another function in timings.function, or set timings.reader to process.")])
        return None

    def _caveats(self, reading: Reading, us: int, cost: int) -> Iterator[str]:
        if len(several := owners(self.function, reading.timed)) > 1:
            text = phrase("'{}' stands for {}, which are timed together. For one alone, set timings.function to it.")
            yield t(text, self.function, _some(several))
        if reading.untimed:
            yield t("The timer cannot attach to {}, so calls from outside are not timed.", _some(reading.untimed))
        if cost > _NOTABLE_COST * max(us, 1000):
            text = phrase(
                "{} is called {:,} times, and the timer costs about {} for them. Its share is taken off the {} that "
                "are reported. For a more exact time, name a function that calls it in timings.function."
            )
            calls = reading.calls + sum(record.nested for record in reading.records)
            yield t(text, self.function, calls, duration(cost), duration(us))

    def _lost(self) -> str:
        why = phrase("{} was timed on the baseline, and this build never calls it: it was renamed, removed or inlined.")
        return sentences([t(why, self.function), t(KEEP), t(TIME_THE_CALLER)])

    def _absent(self, reading: Reading) -> str:
        function, files, keep = self.function, self._searched, t(KEEP)
        holders = {path: found for path in files if (found := native.find(path, function)) != native.Found()}
        if holders and not reading.records and any(found.plan for found in holders.values()):
            text = phrase(
                "{} is in {}, which the timer never entered. The workload must load that file, linked dynamically, "
                "and keep LD_PRELOAD. Otherwise set timings.reader to process."
            )
            return t(text, function, _some(path.name for path in holders))
        if reading.timed:
            why = t("{} was never called. Check that the workload reaches it.", _some(owners(function, reading.timed)))
            if advice := inlined_advice(function, holders):
                return sentences([why, advice])
            inlined = [t("If it does, every call was inlined."), t(_OTHERWISE), keep] if holders else []
            return sentences([why, *inlined])
        if untimed := [*reading.untimed, *(name for found in holders.values() for name in found.unmovable)]:
            return sentences([t("The timer cannot attach to {}.", _some(untimed)), t(_OTHERWISE)])
        # An installed program loads libraries of the system, which are all stripped and beside the point.
        own = [path for path in files if not (self._learns and (reading.sources or path.match("lib*.so*")))]
        if advice := inlined_advice(function, own):
            return advice
        names = {name for path in files for name in native.all_names(path)}
        for path in filter(Path.is_file, reading.sources):
            names.update(name.decode() for name in _DEFINITION.findall(path.read_bytes()))
        near = near_names(function, names)
        said = [t("No function or class is named '{}'.", function), t("Near names: {}.", listed(near)) if near else ""]
        said.append(t("Set timings.function to its name in the source, or timings.reader to process."))
        if stripped := [path.name for path in own if native.is_stripped(path)]:
            said.append(t("Names are stripped from {}: build without `-s` or `strip`.", _some(stripped)))
        elif own:
            said += [t("If the source has it, it was inlined: name a function that calls it."), keep]
        elif not reading.sources:
            text = phrase(
                "No Python file was seen. Python must be 3.8 or later, run without -I, -E or -S, and keep the "
                "PYTHONPATH that it is given: set yours under workload.env."
            )
            said.append(t(text))
        return sentences(said)


def _weight(records: list[Record]) -> int:
    return sum(record.wall or record.calls for record in records)


def _some(names: Iterable[str]) -> str:
    every = sorted(set(names))
    return listed(every[:_MOST_LISTED] + ["..."] * (len(every) > _MOST_LISTED))


def _lines(path: Path) -> list[str]:
    return list(dict.fromkeys(map(os.fsdecode, path.read_bytes().splitlines()))) if path.exists() else []
