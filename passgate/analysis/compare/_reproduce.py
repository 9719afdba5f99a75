"""Write a test of one blamed operator that needs neither the model nor passgate."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from passgate._util.outputs import check_new
from passgate._util.resources import shipped
from passgate.analysis.compare.model import Divergence, Suspect
from passgate.analysis.compare.tolerance import Tolerance, default_tolerance
from passgate.analysis.dumps.model import Value, tensors
from passgate.analysis.replay.catalogue import bind
from passgate.analysis.replay.check import sizes
from passgate.analysis.replay.dump import Judged
from passgate.analysis.tensors.dtypes import NAMES, is_float
from passgate.analysis.tensors.tensor import Array
from passgate.errors import InputError
from passgate.language import t

_MOST_ELEMENTS = 1 << 26
_SCRIPT = "test_operator.py"


class NoTest(Exception):
    """Says why."""


def write_test(suspect: Suspect | None, finding: Divergence, folder: Path) -> Path:
    if finding.tensor and not finding.tensor.operator:
        raise NoTest(t("plain tensor files record no operator."))
    if not (suspect and suspect.wanted and (suspect.judged or suspect.golden)):
        raise NoTest(t("the fault lies in what the operator is given, so it would pass when run alone."))
    call, incoming = suspect.call, suspect.judged.incoming if suspect.judged else None
    if suspect.entry.direction != "forward" and not (incoming and suspect.judged and suspect.judged.replay.complete):
        raise NoTest(t("the dump does not show which gradient this is."))
    values = tensors(
        [*call.inputs, *call.parameters, suspect.wanted if suspect.judged else suspect.golden or suspect.wanted]
    )
    if any(value.dtype not in NAMES or not (value.file or 0 in (value.shape or ())) for value in values):
        raise NoTest(t('its inputs were not saved. Dump again with "task": "tensor".'))
    if sum(math.prod(value.shape or ()) for value in values) > _MOST_ELEMENTS:
        raise NoTest(t("its tensors are over the limit of {:,} elements.", _MOST_ELEMENTS))
    check_new(folder, folder=True)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _write(suspect, finding, folder)
    except OSError as error:
        raise InputError(t("{} cannot be written: {}. Name another file.", folder, error.strerror)) from error
    return folder / _SCRIPT


def _write(suspect: Suspect, finding: Divergence, folder: Path) -> None:
    call, judged, files = suspect.call, suspect.judged, iter(range(1 << 20))
    assert suspect.wanted

    def saved(value: Value) -> Any:
        if not value.is_tensor:
            return {"value": value.scalar}
        file = folder / f"input{next(files)}.npy"
        _save(file, value)
        return {"name": value.name, "file": file.name, "dtype": value.dtype}

    given, named = bind(call.inputs, saved)
    case = {
        "operator": finding.name,
        "found": str(finding.note),
        "kind": call.key.partition(".")[0],
        "api": call.api,
        "args": given,
        "kwargs": named,
        "parameters": {value.name.partition(".")[2]: saved(value) for value in tensors(call.parameters)},
        "output_dtype": next((value.dtype for value in tensors(call.outputs)), None),
    }
    if judged and judged.incoming:
        case |= {"gradient": saved(judged.incoming), "of": judged.replay.result[0].name}
    else:
        case["output"] = suspect.wanted.name.split(".")[1:]
    case |= _by_replay(judged, folder) if judged else _by_golden(suspect, folder)
    (folder / "case.json").write_text(json.dumps(case, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    (folder / _SCRIPT).write_bytes(shipped("templates", "operator_test.py.txt").read_bytes())


def _blank(file: Path, dtype: str, shape: tuple[int, ...]) -> Array:
    mapped: Array = np.lib.format.open_memmap(file, "w+", np.dtype(dtype), shape or (1,))  # type: ignore[no-untyped-call,unused-ignore]
    return mapped.reshape(shape)


def _save(file: Path, value: Value) -> None:
    """A piece at a time. .npy has no bfloat16 or float8, and float32 holds them exactly."""
    dtype = np.dtype("float32" if value.dtype and value.dtype.startswith(("bfloat", "float8")) else value.dtype)
    tensor = value.tensor()
    with file.open("wb") as out:
        header = {"descr": dtype.str, "fortran_order": False, "shape": value.shape or ()}
        np.lib.format.write_array_header_1_0(out, header)  # type: ignore[no-untyped-call,unused-ignore]
        for chunk in tensor.chunks() if tensor else ():
            out.write(chunk.astype(dtype).tobytes())


def _by_replay(judged: Judged, folder: Path) -> dict[str, Any]:
    replay, found = judged.replay, judged.check
    replay = replace(replay, function=replay.complete or replay.function, transposed=False)
    expected, scale = (_blank(folder / f"{name}.npy", "float64", replay.shape) for name in ("expected", "scale"))
    weights = 0.0
    for index, result in replay.tiles():
        with np.errstate(all="ignore"):
            own, size = sizes(replay, result)
            expected[index], scale[index] = result.value, size.reshape(result.value.shape)
            weights += float(np.nansum((own / size) ** 2))
    if not is_float(found.dtype):
        return {"expected": "replay", "limit": 0, "element_limit": 0}
    limit = found.limit * math.sqrt(weights / expected.size)
    return {"expected": "replay", "limit": limit, "element_limit": found.element_limit}


def _by_golden(suspect: Suspect, folder: Path) -> dict[str, Any]:
    assert suspect.golden and suspect.wanted
    _save(folder / "expected.npy", suspect.golden)
    limit = Tolerance.of(suspect.limit) if suspect.limit else default_tolerance(suspect.wanted.dtype or "")
    return {"expected": "golden", "limit": limit.rel_l2, "element_limit": limit.element}
