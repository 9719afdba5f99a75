"""Run an operator again on the CPU from its saved inputs, to tell the algorithm's overflow from the device's."""

from __future__ import annotations

import json
import math
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from passgate.analysis.dumps.model import Value
from passgate.analysis.overflow._knowledge import plain_name
from passgate.analysis.overflow._marks import Mark, is_real, limit, where
from passgate.analysis.overflow._operators import BACKWARD, FORWARD
from passgate.analysis.overflow._scan import Origin
from passgate.analysis.overflow.model import Cause, Replay
from passgate.analysis.tensors.dtypes import numpy_dtype
from passgate.analysis.tensors.read import read_tensors
from passgate.analysis.tensors.tensor import Array
from passgate.analysis.verdicts import plain
from passgate.errors import InputError
from passgate.language import sentences, t

_MOST_ELEMENTS = 1 << 26
_COMMAND_SECONDS = 600


class _NotReplayed(Exception):
    """Says why, and the way on."""


def _beyond_us(why: str) -> _NotReplayed:
    return _NotReplayed(sentences([why, t("Give --replay-command to run it yourself.")]))


def not_replayed(error: Exception) -> Replay:
    return Replay("not_replayed", t("It was not replayed: {}", error))


def replay(origin: Origin, position: list[int] | None, command: Sequence[str] | None) -> Replay:
    try:
        _check(origin)
        with np.errstate(all="ignore"):
            try:
                return _judge(origin, position, "built-in", partial(_built_in, origin))
            except _NotReplayed:
                if not command:
                    raise
            return _judge(origin, position, "command", partial(_by_command, origin, command))
    except (_NotReplayed, InputError) as error:
        return not_replayed(error)


def _arguments(origin: Origin) -> list[Value]:
    if origin.source:
        return [replace(origin.source[1], name="input.0")]
    call = origin.forward or origin.operator
    gradients = [replace(v, name=v.name.replace("input", "gradient", 1)) for v in origin.operator.inputs]
    return [*(gradients if origin.forward else ()), *call.inputs, *call.parameters]


def _check(origin: Origin) -> None:
    if origin.kind == "arrived":
        raise _NotReplayed(t("the operator that made the value is not in the dump."))
    if origin.operator.direction != "forward" and not origin.forward:
        raise _NotReplayed(t("the entry has no forward call to take inputs from."))
    if any(value.is_tensor and not value.file for value in _arguments(origin)):
        raise _NotReplayed(t('its inputs were not saved. Dump again with "task": "tensor".'))


def _load(value: Value, floats: str) -> Any:
    tensor = value.tensor()
    if tensor is None:
        return value.scalar
    return tensor.load().astype(floats, copy=False) if is_real(value) else tensor.load()


def _bind(values: Sequence[Value], floats: str) -> tuple[list[Any], dict[str, Any]]:
    named: dict[str, Any] = {}
    for value in values:
        slot, *inner = value.name.split(".")[1:] or ["0"]
        named[slot] = [*named.get(slot, ()), _load(value, floats)] if inner else _load(value, floats)
    count = 1 + max((int(slot) for slot in named if slot.isdecimal()), default=-1)
    return [named.pop(str(place), None) for place in range(count)], named


def _built_in(origin: Origin, wide: bool) -> Array:
    """As CPU kernels do, narrow types are computed in fp32 and rounded once."""
    operator, values = origin.operator, _arguments(origin)
    name, backward = plain_name(operator), origin.forward is not None and not origin.source
    function = FORWARD["cast"] if origin.source else (BACKWARD if backward else FORWARD).get(name)
    # A module's class name says little about its code, and its settings are not dumped.
    opaque = operator.is_module and name != "linear" and not origin.source
    if function is None or opaque or not (origin.source or origin.value.name == "output.0"):
        api = t("backward {}", operator.api) if backward else operator.api
        raise _beyond_us(t("passgate has no {} of its own.", api))
    if sum(math.prod(value.shape or ()) for value in (*values, origin.value)) > _MOST_ELEMENTS:
        raise _beyond_us(t("its tensors are over the limit of {:,} elements.", _MOST_ELEMENTS))
    floats = "float64" if wide or any(value.dtype == "float64" for value in values) else "float32"
    gradients = [_load(value, floats) for value in values if value.name.startswith("gradient")]
    given, named = _bind([value for value in values if not value.name.startswith("gradient")], floats)
    try:
        return np.asarray(function(*gradients, *given, **named), floats)
    except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
        raise _beyond_us(t("passgate's {} does not take these arguments.", operator.api)) from error


def _by_command(origin: Origin, command: Sequence[str], wide: bool) -> Array:
    with tempfile.TemporaryDirectory(prefix="passgate-replay-") as name:
        folder = Path(name)
        request = {
            "operator": origin.operator.key,
            "api": origin.operator.api,
            "direction": origin.operator.direction,
            "dtype": "float64" if wide else origin.value.dtype,
            "inputs": [_saved(value, folder / f"{n}.npy", wide) for n, value in enumerate(_arguments(origin))],
            "wanted": origin.value.name,
            "output": folder / "output.npy",
        }
        (folder / "request.json").write_text(json.dumps(plain(request), indent=2), encoding="utf-8")
        _run([*command, str(folder / "request.json")], folder / "log")
        if not (folder / "output.npy").is_file():
            raise _NotReplayed(t("`{}` wrote no result. Save it at the request's `output`.", shlex.join(command)))
        return read_tensors(folder / "output.npy")["output"].load()


def _saved(value: Value, file: Path, wide: bool) -> dict[str, Any]:
    if not value.is_tensor:
        return {"name": value.name, "value": value.scalar}
    dtype = "float64" if wide and is_real(value) else value.dtype or ""
    np.save(file, _load(value, dtype if dtype in ("float16", "float64") else "float32"))  # .npy has no bf16 or fp8
    return {"name": value.name, "dtype": dtype, "file": file}


def _run(argv: list[str], log: Path) -> None:
    shown = shlex.join(argv[:-1])
    try:
        with log.open("wb") as out:
            ended = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=out, timeout=_COMMAND_SECONDS)
    except OSError as error:
        raise _NotReplayed(t("`{}` cannot be run: {}. Fix the command.", shown, error.strerror)) from error
    except subprocess.TimeoutExpired as error:
        raise _NotReplayed(t("`{}` ran past the limit of {} s. Use less input.", shown, _COMMAND_SECONDS)) from error
    if ended.returncode:
        last = log.read_text(encoding="utf-8", errors="replace").strip().rpartition("\n")[2][-200:]
        last = last or t("no output")
        raise _NotReplayed(t("`{}` exited with code {} ({}). Fix the command.", shown, ended.returncode, last))


def _judge(
    origin: Origin, position: list[int] | None, by: Literal["built-in", "command"], run: Callable[[bool], Array]
) -> Replay:
    value, top = origin.value, limit(origin.value)
    own, wide = run(False), run(True)
    if value.shape != own.shape or value.shape != wide.shape:
        why = t("the replay has shape {}, and the dump has {}.", list(own.shape), list(value.shape or ()))
        raise _beyond_us(why) if by == "built-in" else _NotReplayed(sentences([why, t("Fix the command.")]))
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
        bad = where(_load(origin.value, "float64"), origin.marks, limit(origin.value))
        if not bad.any():
            raise _NotReplayed(t("{} lacks the value that dump.json reports. Dump again.", origin.value.file.name))
        return bad
    return np.asarray(own != -np.inf) if origin.masked and not origin.marks & Mark.MINUS else np.ones(own.shape, bool)
