"""Folded stacks: `root;...;leaf weight`, one stack a line.

The format has no place for times, modules, counters or source, and other tools stumble on comments. So those go in a
sidecar, `<file>.json`, which holds the file's digest and is disregarded once the file has changed.
"""

from __future__ import annotations

import hashlib
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from passgate._util.outputs import Output
from passgate.analysis.profile.frames import with_lines, without_processes
from passgate.analysis.profile.model import Line, Profile, Stack, Trail
from passgate.analysis.profile.origin import guess_modules, is_python
from passgate.analysis.profile.sources import Sources
from passgate.errors import InputError
from passgate.language import phrase, t

_FORMAT = "passgate-folded-1"
_WEIGHT = re.compile(r"\d{1,20}(?:\.0*)?")
_SEPARATORS = str.maketrans(";\n\r", ":  ")
# perf samples at most 100,000 times a second, so no clock period is shorter; and no count has such a common factor.
_SHORTEST_PERIOD = 10_000
# Weights are whole numbers, so where periods vary a mean sample is written as this many.
_MEAN_SAMPLE = 10_000_000


def sidecar(path: Path) -> Path:
    return path.parent / f"{path.name}.json"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _lines(stacks: dict[Stack, int]) -> Iterable[str]:
    safe = {name: name.translate(_SEPARATORS) for name in set().union(*stacks)}
    return (f"{';'.join(map(safe.__getitem__, stack))} {stacks[stack]}\n" for stack in sorted(stacks))


def write_folded(profile: Profile, path: Path) -> None:
    """Write sample counts to `path`, or weights where periods vary, and the rest of the profile to its sidecar."""
    weights = {stack: max(1, round(worth * _MEAN_SAMPLE)) for stack, worth in profile.weights.items()}
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(_lines(weights or profile.stacks))
    used = sorted(set().union(*profile.stacks) & profile.modules.keys())
    facts: dict[str, object] = {
        "format": _FORMAT,
        "sha256": _digest(path),
        "event": profile.event,
        "seconds_per_sample": profile.seconds_per_sample,
        "modules": {name.translate(_SEPARATORS): profile.modules[name] for name in used},
        "counters": {event: list(_lines(stacks)) for event, stacks in profile.counter_stacks.items()},
    }
    if weights:
        facts["counts"] = list(_lines(profile.stacks))
    numbers = {stack: number for number, stack in enumerate(sorted(profile.stacks))}
    places = dict.fromkeys(place for _, trail in profile.trails for place in trail)
    if places and all(isinstance(place, Line) and place.source is not None for place in places):
        indexes = {place: str(index) for index, place in enumerate(places)}
        facts["lines"] = list(places)
        facts["trails"] = [
            " ".join([str(numbers[stack]), str(worth), *map(indexes.__getitem__, trail)])
            for (stack, trail), worth in profile.trails.items()
        ]
    sidecar(path).write_text(json.dumps(facts, indent=1) + "\n", encoding="utf-8")


def folded_outputs(path: Path) -> tuple[Output, Output]:
    return Output(path, phrase("folded stacks")), Output(sidecar(path), phrase("description of folded stacks"))


def save_folded(profile: Profile, path: Path) -> None:
    """`write_folded`, to a place that the user named."""
    stacks, facts = folded_outputs(path)
    with stacks.writing(), facts.writing():
        write_folded(profile, path)


def is_folded_line(line: str) -> bool:
    """py-spy gives a space and a count for the samples in which no Python function ran."""
    fields = line.rsplit(maxsplit=1)
    return (len(fields) == 2 or line.startswith(" ")) and bool(fields and _WEIGHT.fullmatch(fields[-1]))


def _weights(lines: Iterable[str], path: Path) -> dict[Stack, int]:
    weights: Counter[Stack] = Counter()
    for number, line in enumerate(lines, 1):
        if line.isspace() or line.startswith("#"):
            continue
        if not is_folded_line(line):
            if not weights:
                continue  # a title above the stacks
            cause = t("expected 'root;...;leaf COUNT' with a whole count, found '{}'.", line.strip()[-60:])
            raise InputError(t("{}:{}: {} If the file was cut short, fold the profile again.", path, number, cause))
        frames, weight = ["", *line.strip().rsplit(maxsplit=1)][-2:]
        if count := int(weight.partition(".")[0]):
            weights[tuple(sys.intern(name or "[unknown]") for name in frames.split(";"))] += count
    return weights


def _trails(facts: Any, stacks: list[Stack]) -> dict[tuple[Stack, Trail], float]:
    """Each is the number of its stack, its worth, and the numbers of its lines."""
    lines = [Line(str(function), str(file), int(line), str(source)) for function, file, line, source in facts["lines"]]
    return {
        (stacks[int(number)], tuple(lines[int(index)] for index in indexes)): float(worth)
        for number, worth, *indexes in map(str.split, facts["trails"])
    }


def _with_sidecar(stacks: dict[Stack, int], path: Path) -> Profile | None:
    try:
        facts = json.loads(sidecar(path).read_text(encoding="utf-8-sig"))
        if facts["format"] != _FORMAT or facts["sha256"] != _digest(path):
            return None
        seconds = float(facts["seconds_per_sample"] or 0)
        counts = _weights(facts.get("counts", ()), sidecar(path))
        return Profile(
            counts or stacks,
            trails=_trails(facts, list(stacks)) if "trails" in facts else {},
            weights={stack: stacks[stack] / _MEAN_SAMPLE for stack in counts},
            event=str(facts["event"]) if facts["event"] else None,
            seconds_per_sample=seconds if 0 < seconds < 1e6 else None,
            modules={name: str(module) for name, module in facts["modules"].items()},
            counter_stacks={event: _weights(lines, sidecar(path)) for event, lines in facts["counters"].items()},
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _sample_weight(weights: list[int]) -> tuple[int, float | None, list[str]]:
    """What one sample weighs, its seconds, and a note. stackcollapse-perf.pl sums periods where others count."""
    if (period := math.gcd(*weights)) >= _SHORTEST_PERIOD:
        hertz = round(1e9 / period)
        if hertz and 10**9 // hertz == period:
            return period, period / 1e9, [t("Weights are read as summed periods of a {} Hz clock.", hertz)]
        return period, None, [t("Weights are read as summed periods of {} events a sample.", period)]
    if weights and weights[len(weights) // 2] >= 100 * _SHORTEST_PERIOD:
        # A hardware counter's period varies from sample to sample, and most stacks are seen only once.
        typical = max(weights[len(weights) // 4], _SHORTEST_PERIOD)
        return typical, None, [t("Weights are summed periods that vary; counts are estimated at {} a sample.", typical)]
    return 1, None, []


def read_folded(lines: Iterable[str], path: Path, sources: Sources | None = None) -> Profile:
    stacks = _weights(without_processes(lines), path)
    if profile := _with_sidecar(stacks, path):
        return profile
    unit, seconds, notes = _sample_weight(sorted(stacks.values()))
    weights = {stack: weight / unit for stack, weight in stacks.items()} if unit > math.gcd(*stacks.values()) else {}
    if unit > 1:
        stacks = {stack: max(1, round(weight / unit)) for stack, weight in stacks.items()}
    if sidecar(path).exists():
        notes.append(t("{} does not describe this file as it is now, so it is disregarded.", sidecar(path).name))
    profile = with_lines(Profile(stacks, seconds_per_sample=seconds, notes=tuple(notes), weights=weights), sources)
    if not any(map(is_python, profile.modules.values())):
        profile.modules.update(guess_modules(profile.stacks) | profile.modules)
    return profile
