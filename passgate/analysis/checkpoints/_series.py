"""One checkpoint, measured in every iteration."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from passgate.analysis.checkpoints.iterations import golden_parts
from passgate.analysis.checkpoints.model import NO_DUMP, NO_GOLDEN, Checkpoint, Saved
from passgate.analysis.compare.metrics import Metrics, measure
from passgate.analysis.compare.tolerance import Tolerance, Tolerances, coarser, default_tolerance
from passgate.language import t

# A kernel and its golden do the same steps, so bf16 has no need of the room that a whole model takes. That room would
# pass a scale that is off by 2%.
_BF16 = replace(Tolerance.of(0.01), unequal=0.0)


@dataclass(frozen=True)
class Series:
    row: Checkpoint
    dumps: list[Saved]

    @property
    def wrong_since(self) -> int:
        return self.dumps[self.row.iteration or 0].time


def measure_series(name: str, goldens: list[Saved], dumps: list[Saved], tolerances: Tolerances) -> Series:
    sample = (dumps or goldens)[0]
    row = Checkpoint(name, NO_GOLDEN, sample.dtype, list(sample.tensor.shape), len(dumps))
    if not goldens:
        return Series(row, dumps)
    *shorter, digest = _digests(goldens)
    row = replace(row, golden_digest=digest, shorter_digests=shorter)
    if not dumps:
        return Series(replace(row, status=NO_DUMP, lacks_dumps=True), dumps)

    dtypes = goldens[0].dtype, dumps[0].dtype
    usual = _BF16 if coarser(*dtypes) == "bfloat16" else default_tolerance(*dtypes)
    tolerance = tolerances.chosen([name], *dtypes) or usual
    parts, left_over = golden_parts(goldens, dumps)
    measured = [measure(part, dump.tensor, tolerance) for part, dump in zip(parts, dumps, strict=False)]
    return Series(_judged(replace(row, compared=len(measured), lacks_dumps=left_over), measured), dumps)


def _judged(row: Checkpoint, measured: list[Metrics]) -> Checkpoint:
    if wrong := [index for index, each in enumerate(measured) if each.status not in ("match", "nonfinite_in_both")]:
        at, first = wrong[0], measured[wrong[0]]
        return replace(row, status="mismatch", mismatched=len(wrong), iteration=at, note=first.note, metrics=first)
    if doubt := next((each for each in measured if not each.matches), None):
        return replace(row, status="unproven", note=doubt.note, metrics=doubt)
    if not any(each.elements for each in measured):
        return replace(row, status="unproven", note=t("it has no elements"))
    return replace(row, status="match", metrics=max(measured, key=lambda each: each.rel_l2))


def _digests(goldens: list[Saved]) -> Iterator[str]:
    """Of the values so far, since a file's name and bytes may differ from one run to the next."""
    digest = hashlib.sha256()
    for golden in goldens:
        digest.update(f"{golden.dtype}{list(golden.tensor.shape)}".encode())
        for chunk in golden.tensor.chunks():
            digest.update(chunk.tobytes())
        yield digest.hexdigest()[:24]
