"""Compare plain tensor files, or folders of them, by name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from passgate.analysis.compare._values import rounding
from passgate.analysis.compare.metrics import measure
from passgate.analysis.compare.model import Divergence, Evidence, Row, kind_of
from passgate.analysis.compare.tolerance import Tolerances
from passgate.analysis.tensors.read import SUFFIXES, read_tensors
from passgate.analysis.tensors.tensor import Tensor
from passgate.errors import InputError, near_miss

_INPUT = re.compile(r"(^|/)inputs?(_ids|[._]?\d*)$", re.IGNORECASE)


def _numeric(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.as_posix()))]


def _read(path: Path, dtype: str | None, shape: Sequence[int] | None) -> dict[str, Tensor]:
    if not path.is_dir():
        return read_tensors(path, dtype, shape)
    tensors: dict[str, Tensor] = {}
    for file in sorted(path.rglob("*"), key=_numeric):
        inner = file.relative_to(path)
        if file.suffix.lower() not in SUFFIXES or file.is_dir() or any(part.startswith(".") for part in inner.parts):
            continue
        stem = inner.with_suffix("").as_posix()
        for key, tensor in read_tensors(file, dtype, shape).items():
            name = stem if key == file.stem else f"{stem}/{key}"
            if tensors.setdefault(name, tensor) is not tensor:
                raise InputError(f"{path} holds two tensors named {name}. Remove or rename {file}.")
    return tensors


def compare_files(
    golden: Path,
    actual: Path,
    tolerances: Tolerances,
    final: str | None,
    dtype: str | None,
    shape: Sequence[int] | None,
) -> Evidence:
    g, a = _read(golden, dtype, shape), _read(actual, dtype, shape)
    if golden.is_file() and actual.is_file() and len(g) == len(a) == 1:
        g = dict(zip(a, g.values(), strict=True))
    evidence = Evidence(only_in_golden=[n for n in g if n not in a], only_in_actual=[n for n in a if n not in g])
    evidence.rows = [_row(name, g[name], a[name], tolerances) for name in g if name in a]
    if wrong := next((row for row in evidence.rows if row.role == "input" and row.wrong), None):
        evidence.advice.append("inputs")
        evidence.refusals.append(
            f"The two sides' inputs differ by more than rounding, at {wrong.name}: {wrong.note}. Give both the same."
        )
    else:
        evidence.findings = [
            Divergence(row.name, row.note, kind_of(row), chain=[row.name], tensor=row)
            for row in evidence.rows
            if row.wrong
        ]
    if lacking := evidence.only_in_golden:
        hint = near_miss(lacking[0], evidence.only_in_actual)
        evidence.refusals.append(f"{actual} lacks {lacking[0]} ({len(lacking)} such in all). Save it too.{hint}")
    if extra := evidence.only_in_actual:
        evidence.warnings.append(f"{extra[0]} has no golden ({len(extra)} such in all). Save one to compare it.")
    if final:
        evidence.final = next(
            (r.name for r in reversed(evidence.rows) if r.name == final or fnmatchcase(r.name, final)), None
        )
        if not evidence.final:
            evidence.refusals.append(f"The final output is not covered: {final} is not on both sides. Save it.")
    return evidence


def _row(name: str, golden: Tensor, actual: Tensor, tolerances: Tolerances) -> Row:
    dtypes = golden.dtype, actual.dtype
    if _INPUT.search(name):
        limit = tolerances.named(name, "input") or rounding(*dtypes)
        return Row(**vars(measure(golden, actual, limit)), name=name, role="input")
    return Row(**vars(measure(golden, actual, tolerances.chosen([name], *dtypes))), name=name)
