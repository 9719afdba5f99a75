"""What pypto.pass_verify_save writes: bare elements in a .data, and their type and shape in a .csv beside it."""

from __future__ import annotations

import csv
import math
import re
from pathlib import Path

from passgate.analysis.tensors._stored import Region, packed
from passgate.analysis.tensors.dtypes import canonical
from passgate.analysis.tensors.tensor import Tensor
from passgate.errors import InputError

_CODES = {
    1: "int8",
    2: "int16",
    3: "int32",
    4: "int64",
    6: "float16",
    7: "float32",
    8: "bfloat16",
    11: "uint8",
    12: "uint16",
    13: "uint32",
    14: "uint64",
    15: "bool",
    16: "float64",
    19: "float8_e8m0fnu",
}
_SOME_FP8 = (5, 17, 18)  # 5 names no layout, and 17 and 18 changed places between releases


def _dtype(table: Path, code: str, stated: str | None) -> str:
    if not code.isdecimal():
        return canonical(code)
    if int(code) in _CODES:
        return _CODES[int(code)]
    if int(code) not in _SOME_FP8:
        raise InputError(f"{table}: passgate cannot read PyPTO's type {code}. Cast to fp32 before saving.")
    if stated is None or not canonical(stated).startswith("float8"):
        raise InputError(
            f"{table}: type {code} is e4m3 or e5m2, depending on the PyPTO release. "
            "State the type, or cast to fp32 before saving."
        )
    return canonical(stated)


def read_pypto(path: Path, table: Path, dtype: str | None) -> Tensor:
    text = table.read_text(encoding="utf-8-sig", errors="replace")
    rows = csv.reader(re.sub(r"[;\t]", ",", text).splitlines())
    facts = {row[0].strip().lower(): row[1].strip() for row in rows if len(row) > 1}
    try:
        code, shape = facts["dtype"], [int(length) for length in facts["shape"].lower().split("x") if length]
        count = int(facts.get("element_count", math.prod(shape)))
    except (KeyError, ValueError) as error:
        raise InputError(f"{table} needs rows like `dtype,7` and `shape,8x32`. Copy it again as it was.") from error
    if count != math.prod(shape):
        raise InputError(f"{table}: shape {shape} does not have {count} elements. Save the checkpoint again.")
    return packed(Region.of_file(path), _dtype(table, code, dtype), shape)
