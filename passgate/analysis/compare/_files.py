"""Compare plain tensor files, or folders of them, by name."""

from __future__ import annotations

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from passgate.analysis.compare._values import rounding
from passgate.analysis.compare.metrics import measure
from passgate.analysis.compare.model import Divergence, Evidence, Row, kind_of, other_inputs
from passgate.analysis.compare.tolerance import Tolerances
from passgate.analysis.tensors.read import SUFFIXES
from passgate.analysis.tensors.tensor import Tensor
from passgate.errors import InputError, near_miss
from passgate.language import t

_INPUT = re.compile(r"(^|/)inputs?(_ids|[._]?\d*)$", re.IGNORECASE)
_Reader = Callable[[Path], dict[str, Tensor]]


def _numeric(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.as_posix()))]


def _read(path: Path, reader: _Reader) -> dict[str, Tensor]:
    if not path.is_dir():
        return reader(path)
    tensors: dict[str, Tensor] = {}
    for file in sorted(path.rglob("*"), key=_numeric):
        inner = file.relative_to(path)
        if file.suffix.lower() not in SUFFIXES or file.is_dir() or any(part.startswith(".") for part in inner.parts):
            continue
        stem = inner.with_suffix("").as_posix()
        for key, tensor in reader(file).items():
            name = stem if key == file.stem else f"{stem}/{key}"
            if tensors.setdefault(name, tensor) is not tensor:
                raise InputError(t("{} holds two tensors named {}. Remove or rename {}.", path, name, file))
    return tensors


def compare_files(golden: Path, actual: Path, tolerances: Tolerances, final: str | None, reader: _Reader) -> Evidence:
    g, a = _read(golden, reader), _read(actual, reader)
    if golden.is_file() and actual.is_file() and len(g) == len(a) == 1:
        g = dict(zip(a, g.values(), strict=True))
    evidence = Evidence(only_in_golden=[n for n in g if n not in a], only_in_actual=[n for n in a if n not in g])
    evidence.rows = [_row(name, g[name], a[name], tolerances) for name in g if name in a]
    if wrong := next((row for row in evidence.rows if row.role == "input" and row.wrong), None):
        evidence.advice.append("inputs")
        evidence.refusals.append(other_inputs(wrong))
    else:
        bad = (row for row in evidence.rows if row.wrong)
        evidence.findings = [Divergence(row.name, row.note, kind_of(row), chain=[row.name], tensor=row) for row in bad]
    evidence.refuse_nonfinite(evidence.rows)
    if lacking := evidence.only_in_golden:
        why = t("{} lacks {} ({} such in all). Save it too.", actual, lacking[0], len(lacking))
        evidence.refusals.append(why + near_miss(lacking[0], evidence.only_in_actual))
    if extra := evidence.only_in_actual:
        evidence.warnings.append(t("{} has no golden ({} such in all). Save one to compare it.", extra[0], len(extra)))
    if final:
        fitting = (row.name for row in reversed(evidence.rows) if row.name == final or fnmatchcase(row.name, final))
        evidence.final = next(fitting, None)
        if not evidence.final:
            evidence.refusals.append(t("The final output is not covered: {} is not on both sides. Save it.", final))
    return evidence


def _row(name: str, golden: Tensor, actual: Tensor, tolerances: Tolerances) -> Row:
    dtypes = golden.dtype, actual.dtype
    if _INPUT.search(name):
        limit = tolerances.named(name, "input") or rounding(*dtypes)
        return Row(**vars(measure(golden, actual, limit)), name=name, role="input")
    return Row(**vars(measure(golden, actual, tolerances.chosen([name], *dtypes))), name=name)
