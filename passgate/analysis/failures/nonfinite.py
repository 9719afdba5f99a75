"""Reads what Paddle prints under FLAGS_check_nan_inf, and numpy's warnings of an Inf or a NaN."""

from __future__ import annotations

import re
from dataclasses import dataclass

_REPORT = re.compile(r"\[PRECISION\] \[ERROR\]|There are NAN or INF|There are `nan` or `inf`|[Ff]ind nan or inf")
_CHECK_IS_ON = re.compile(
    rf"{_REPORT.pattern}|In block \d+, there has \S+ nan,inf,num|FLAGS_check_nan_inf\W{{1,4}}(?:1|[Tt]rue)\b"
)
_NUMPY = re.compile(
    r"\b(?:(?:Runtime)?Warning|FloatingPointError): (overflow|divide by zero|invalid value) encountered in (\w[\w ]*)"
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
    """None where they are not counted, as by numpy and some releases of Paddle."""


def nonfinite(text: str, line: int) -> NonFinite | None:
    fields = dict(_FIELD.findall(text)) if _REPORT.search(text) else {}
    if not fields.get("op"):
        return None
    tensor, device, dtype = (fields.get(key, "") for key in ("tensor", "device", "dtype"))
    counts = (fields.get(key, "")[:20] for key in ("num_nan", "num_inf"))
    nans, infs = (int(count) if count.isdecimal() else None for count in counts)
    return NonFinite(fields["op"], line, tensor, device, dtype, nans, infs)


def numpy_report(text: str, line: int) -> tuple[NonFinite, bool] | None:
    """The operation, and whether it made a NaN. An invalid cast makes an integer of what was not finite before."""
    if not (found := _NUMPY.search(text)):
        return None
    operation = found[2].strip()
    return NonFinite(operation, line, "", "cpu", "", None, None), found[1] == "invalid value" and operation != "cast"


def shows_check(text: str) -> bool:
    """Whether the line shows that the flag is set, even if it names no operator."""
    return bool(_CHECK_IS_ON.search(text))
