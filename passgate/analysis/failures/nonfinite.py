"""Reads what Paddle prints under FLAGS_check_nan_inf."""

from __future__ import annotations

import re
from dataclasses import dataclass

_REPORT = re.compile(r"\[PRECISION\] \[ERROR\]|There are NAN or INF|There are `nan` or `inf`|[Ff]ind nan or inf")
_CHECK_IS_ON = re.compile(
    rf"{_REPORT.pattern}|In block \d+, there has \S+ nan,inf,num|FLAGS_check_nan_inf\W{{1,4}}(?:1|[Tt]rue)\b"
)
_FIELD = re.compile(r"\b(op|tensor|device|dtype|num_nan|num_inf)=([^,\])\s]*)")


@dataclass(frozen=True)
class NonFinite:
    op: str
    line: int
    tensor: str
    device: str
    dtype: str
    num_nan: int | None
    num_inf: int | None
    """None where this release of Paddle does not count them."""


def nonfinite(text: str, line: int) -> NonFinite | None:
    fields = dict(_FIELD.findall(text)) if _REPORT.search(text) else {}
    if not fields.get("op"):
        return None
    tensor, device, dtype = (fields.get(key, "") for key in ("tensor", "device", "dtype"))
    counts = (fields.get(key, "")[:20] for key in ("num_nan", "num_inf"))
    nans, infs = (int(count) if count.isdecimal() else None for count in counts)
    return NonFinite(fields["op"], line, tensor, device, dtype, nans, infs)


def shows_check(text: str) -> bool:
    """Whether the line shows that the flag is set, even if it names no operator."""
    return bool(_CHECK_IS_ON.search(text))
