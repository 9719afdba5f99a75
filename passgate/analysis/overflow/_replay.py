"""Run an operator again on the CPU from its saved inputs, to tell the algorithm's overflow from the device's."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from passgate.analysis.overflow._marks import Mark, limit, where
from passgate.analysis.overflow._scan import Origin
from passgate.analysis.overflow.model import Cause, Replay
from passgate.analysis.replay.call import Call, NotReplayed, load
from passgate.analysis.replay.command import by_command
from passgate.analysis.replay.compute import compute
from passgate.analysis.tensors.dtypes import numpy_dtype
from passgate.analysis.tensors.tensor import Array
from passgate.errors import InputError
from passgate.language import sentences, t


def _beyond_us(why: str) -> NotReplayed:
    return NotReplayed(sentences([why, t("Give --replay-command to run it yourself.")]))


def not_replayed(error: Exception) -> Replay:
    return Replay("not_replayed", t("It was not replayed: {}", error))


def replay(origin: Origin, position: list[int] | None, command: Sequence[str] | None) -> Replay:
    try:
        call = _call(origin)
        with np.errstate(all="ignore"):
            try:
                return _judge(origin, position, "built-in", partial(_built_in, call))
            except NotReplayed:
                if not command:
                    raise
            return _judge(origin, position, "command", partial(by_command, call, command))
    except (NotReplayed, InputError) as error:
        return not_replayed(error)


def _call(origin: Origin) -> Call:
    if origin.kind == "arrived":
        raise NotReplayed(t("the operator that made the value is not in the dump."))
    if origin.operator.direction != "forward" and not origin.forward:
        raise NotReplayed(t("the entry has no forward call to take inputs from."))
    if origin.source:
        return Call.cast(origin.operator, origin.value, origin.source[1])
    return Call.of(origin.operator, origin.value, origin.forward)


def _built_in(call: Call, wide: bool) -> Array:
    try:
        return compute(call, wide)
    except NotReplayed as error:
        raise _beyond_us(error.args[0]) from error


def _judge(
    origin: Origin, position: list[int] | None, by: Literal["built-in", "command"], run: Callable[[bool], Array]
) -> Replay:
    value, top = origin.value, limit(origin.value)
    own, wide = run(False), run(True)
    if value.shape != own.shape or value.shape != wide.shape:
        why = t("the replay has shape {}, and the dump has {}.", list(own.shape), list(value.shape or ()))
        raise _beyond_us(why) if by == "built-in" else NotReplayed(sentences([why, t("Fix the command.")]))
    own = own.astype(numpy_dtype(value.dtype or "")).astype(np.float64)
    bad = _bad_places(origin, own)
    # Any place where the CPU fails too shows that the algorithm is at fault, whatever the device adds.
    failed = bad & ~np.isfinite(own)
    place = tuple(position) if position is not None else None
    if place is None or (failed.any() and not failed[place]):
        place = tuple(map(int, np.unravel_index(np.argmax(failed if failed.any() else bad), bad.shape)))
    narrow, exact = float(own[place]), float(wide[place])
    cause: Cause
    if failed.any() and math.isfinite(exact):
        cause, so = "algorithm", t("the algorithm outgrows {}", value.dtype)
    elif failed.any():
        cause, so = "algorithm", t("the algorithm fails in a wider type too")
    elif origin.kind == "saturation" and (np.abs(own[bad]) == top).all():
        cause, so = "none", t("the value at the limit is right")
    else:
        cause, so = "device", t("the fault is in the device's path")
    detail = t("On the CPU it gives {:g} in {} and {:g} in float64: {}.", narrow, value.dtype, exact, so)
    return Replay(cause, detail, by, narrow, exact)


def _bad_places(origin: Origin, own: Array) -> Array:
    if origin.value.file:
        bad = where(load(origin.value, "float64"), origin.marks, limit(origin.value))
        if not bad.any():
            raise NotReplayed(t("{} lacks the value that dump.json reports. Dump again.", origin.value.file.name))
        return bad
    return np.asarray(own != -np.inf) if origin.masked and not origin.marks & Mark.MINUS else np.ones(own.shape, bool)
