"""Compare a kernel's checkpoints with its golden's, from inside a test. Needs numpy alone.

    from passgate.checkpoints import check

    check(kernel={"1_add": added, "2_exp": blocks}, golden={"1_add": x + y, "2_exp": (x + y).exp()})

A value is a numpy array or a torch tensor, or a list of them with one for each iteration of a loop.
"""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from passgate.analysis.checkpoints.judge import judge
from passgate.analysis.checkpoints.model import Checkpoints, Saved
from passgate.analysis.tensors.dtypes import canonical
from passgate.analysis.tensors.tensor import Array, Tensor
from passgate.analysis.verdicts import plain
from passgate.errors import InputError
from passgate.language import t

__all__ = ["Checkpoints", "check", "compare"]

_STAMPS = count(time.time_ns() // 1000)
_Taken = tuple[Saved, Array]
"""With its own bits."""


def compare(
    kernel: Mapping[str, Any],
    golden: Mapping[str, Any],
    *,
    tolerances: Mapping[str, str | float] | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> Checkpoints:
    """Compare every iteration of every checkpoint.

    The evidence goes into `folder`, which must be new or empty, and under the precision flow into the flow's folders.
    """
    for argument, given in (("kernel", kernel), ("golden", golden), ("tolerances", tolerances or {})):
        if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
            raise InputError(t("{} must be a dict whose keys are names, such as {{'2_exp': ...}}.", argument))
    dumps, goldens = list(_take(kernel)), list(_take(golden))
    limits = {name: str(limit) for name, limit in (tolerances or {}).items()}
    result = judge([saved for saved, _ in goldens], [saved for saved, _ in dumps], limits)
    for dump_folder, golden_folder in _places(folder):
        _write(dumps, dump_folder, "")
        _write(goldens, golden_folder, "golden_")
        (dump_folder / "checkpoints.json").write_text(json.dumps(plain(result), indent=1), encoding="utf-8")
    return result


def check(
    kernel: Mapping[str, Any],
    golden: Mapping[str, Any],
    *,
    tolerances: Mapping[str, str | float] | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> Checkpoints:
    """As `compare`, but a mismatch, or a result that proves nothing, raises AssertionError."""
    result = compare(kernel, golden, tolerances=tolerances, folder=folder)
    if result.verdict in ("fail", "inconclusive"):
        raise AssertionError("\n".join([*result.reasons, *result.advice]))
    return result


def _take(side: Mapping[str, Any]) -> Iterator[_Taken]:
    """Iteration by iteration, which is the order in which a loop computed them."""
    for name in side:
        if not re.fullmatch(r"(?!golden_)\w[\w.+-]{0,99}", name, re.IGNORECASE):
            raise InputError(t("{!r} cannot name a checkpoint's file. Use a name such as 2_exp or 2.5_sub.", name))
    series = {name: value if isinstance(value, list | tuple) else [value] for name, value in side.items()}
    for iteration in range(max(map(len, series.values()), default=0)):
        for name, values in series.items():
            if iteration < len(values):
                dtype, array, bits = _arrays(name, values[iteration])
                yield Saved(name, next(_STAMPS), Tensor.of(array), dtype), bits


def _arrays(name: str, value: Any) -> tuple[str, Array, Array]:
    """Its type, its values in a type that numpy has, and its own bits."""
    if not hasattr(value, "dtype"):
        kind = type(value).__name__
        raise InputError(t("{} is a {}. Give a tensor, or a list with one for each iteration.", name, kind))
    is_torch = hasattr(value, "detach")
    dtype = canonical(str(value.dtype) if is_torch else value.dtype.name)
    narrow = dtype.startswith(("bfloat", "float8"))
    if not is_torch:
        bits = np.asarray(value)
        return dtype, bits.astype(np.float32) if narrow else bits, bits
    value = value.detach().cpu()
    if not narrow:
        return dtype, value.numpy(), value.numpy()
    wide = value.float().numpy()
    if dtype == "bfloat16":  # the upper half of a float32
        return dtype, wide, (wide.view(np.uint32) >> 16).astype(np.uint16)
    import torch  # type: ignore[import-not-found, unused-ignore]  # it made the tensor, so it is there

    return dtype, wide, value.view(torch.uint8).numpy()


def _places(folder: str | os.PathLike[str] | None) -> Iterator[tuple[Path, Path]]:
    if folder is not None:
        path = Path(folder)
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(t("{} is not an empty folder. Old dumps would count as iterations: name a new one.", path))
        yield path / "dumps", path / "golden"
    if (dumps := os.environ.get("PASSGATE_DUMPS")) and (goldens := os.environ.get("PASSGATE_GOLDENS")):
        yield Path(dumps), Path(goldens)


def _write(tensors: list[_Taken], folder: Path, prefix: str) -> None:
    """As pass_verify_save does, but with the type by name, since PyPTO's codes for fp8 depend on its release."""
    folder.mkdir(parents=True, exist_ok=True)
    for saved, bits in tensors:
        stem = f"{prefix}{saved.name}_{saved.time:016d}"
        (bits if bits.dtype.isnative else bits.byteswap()).tofile(folder / f"{stem}.data")
        shape = "x".join(map(str, bits.shape))
        rows = f"key,value\ndtype,{saved.dtype}\nshape,{shape}\nelement_count,{bits.size}\n"
        (folder / f"{stem}.csv").write_text(rows, encoding="utf-8")
