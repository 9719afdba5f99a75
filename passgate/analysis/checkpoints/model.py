"""A saved checkpoint, and what a comparison says of it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, cast

from passgate.analysis.compare.metrics import Metrics
from passgate.analysis.tensors.tensor import Tensor
from passgate.analysis.verdicts import Judgement
from passgate.language import phrase

Status = Literal["match", "mismatch", "no dump", "no golden", "unproven"]  # not a message
NO_DUMP, NO_GOLDEN = cast(list[Status], [phrase("no dump"), phrase("no golden")])


@dataclass(frozen=True)
class Saved:
    """One tensor of one side: a checkpoint in one iteration or, for a golden, perhaps in all of them."""

    name: str
    time: int
    """When it was saved. Only the order matters."""
    tensor: Tensor
    dtype: str
    """The type that it was computed in. `tensor` may hold it in a wider one."""


@dataclass(frozen=True)
class Checkpoint:
    name: str
    status: Status
    dtype: str
    shape: list[int]
    saved: int
    """The iterations that the kernel saved."""
    compared: int = 0
    """Those of them that had a golden."""
    mismatched: int = 0
    lacks_dumps: bool = False
    """The golden has iterations that the kernel did not save."""
    iteration: int | None = None
    """The first that does not match, counted from 0 among those saved."""
    note: str = ""
    metrics: Metrics | None = None
    """Of that iteration, or else of the one with the largest error."""
    golden_digest: str | None = None
    shorter_digests: list[str] = field(default_factory=list)
    """What `golden_digest` would be with only the golden's first file, its first two, and so on."""


@dataclass(frozen=True)
class Checkpoints(Judgement):
    first: str | None
    last_good: str | None
    iteration: int | None
    """Where `first` goes wrong."""
    zero_inputs: bool
    tensors: list[Checkpoint]
    """In computing order."""
    ignored: list[str] = field(default_factory=list)
    """Tensor files beside the goldens that are not named as one."""


def number(name: str) -> Decimal | None:
    """A name's place in the order. It may have a fraction, so that 2.5_sub fits between 2_exp and 3_scale."""
    found = re.match(r"[0-9]+(\.[0-9]+)?", name)
    return Decimal(found[0]) if found else None
