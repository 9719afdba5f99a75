"""A profile cut down to what a later comparison needs: a small JSON file that can be committed."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from passgate._util.outputs import Output
from passgate.analysis.npu.model import NpuProfile, Pace
from passgate.analysis.verdicts import plain
from passgate.errors import Inconclusive, InputError
from passgate.language import phrase, t

_FORMAT = "passgate-profile-1"
_LARGEST_BYTES = 16 << 20


@dataclass(frozen=True)
class Snapshot:
    kind: str
    types_from_names: bool
    ranks: list[int | None]
    flaws: list[str]
    pace: Pace | None

    @classmethod
    def of(cls, result: NpuProfile) -> Snapshot:
        ranks = [device.rank for device in result.devices]
        return cls(result.kind, result.types_from_names, ranks, result.flaws, result.pace)


def snapshot_output(path: Path) -> Output:
    """Known by its content, since a snapshot is committed and then renewed on other machines."""
    return Output(path, phrase("snapshot"), lambda file: _is_ours(_text(file)))


def write_snapshot(result: NpuProfile, path: Path) -> bool:
    """Replaces an earlier snapshot, and no other file. False if that is kept, as a baseline which was not met."""
    if not result.pace:
        raise Inconclusive(t("{} holds no timed operator, so no snapshot was written. Record it again.", result.path))
    is_baseline = result.comparison and path.resolve() == Path(result.comparison.baseline).resolve()
    if is_baseline and result.verdict in ("fail", "inconclusive"):
        return False  # or a build that failed would pass when it is run again
    snapshot_output(path).write(json.dumps({"format": _FORMAT, **plain(Snapshot.of(result))}, indent=2) + "\n")
    return True


def _is_ours(text: str) -> bool:
    try:
        data, end = json.JSONDecoder().raw_decode(text.strip())
    except (ValueError, RecursionError):  # cut short, or damaged by a merge
        return "".join(text[:100].split()).startswith(f'{{"format":"{_FORMAT}"')
    return end == len(text.strip()) and isinstance(data, dict) and data.get("format") == _FORMAT


def is_snapshot(path: Path) -> bool:
    try:
        return path.is_file() and (path.suffix.lower() == ".json" or _text(path, 100).lstrip().startswith("{"))
    except OSError:
        return False


def read_snapshot(path: Path) -> Snapshot:
    from pydantic import TypeAdapter

    way_on = t("Write one with `passgate profile PATH --snapshot OUT`, or give the earlier profile itself.")
    try:
        data = json.loads(_text(path))
        if not isinstance(data, dict) or data.get("format") != _FORMAT:
            raise InputError(t("{} is not a snapshot in the format {}. {}", path, _FORMAT, way_on))
        snapshot = TypeAdapter(Snapshot).validate_python(data)
    except (OSError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split()[:12])
        raise InputError(t("{} is not a whole snapshot: {}. {}", path, cause, way_on)) from error
    if (pace := snapshot.pace) and not _sound(pace):
        raise InputError(t("{} holds a time or count that no profile can have. {}", path, way_on))
    return snapshot


def _sound(pace: Pace) -> bool:
    numbers = [pace.step_us, pace.period_us or 0, pace.compute_us, *pace.type_us.values(), *pace.type_count.values()]
    counted = pace.type_us.keys() == pace.type_count.keys() and all(pace.type_count.values())
    return counted and all(0 <= number < 1e30 for number in numbers)


def _text(path: Path, most: int = _LARGEST_BYTES) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(most)
