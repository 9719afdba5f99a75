"""Element types, under one name each whichever framework wrote them."""

from __future__ import annotations

from typing import Any

import numpy as np

from passgate.errors import InputError, near_miss
from passgate.language import listed, t

# (epsilon, largest finite value), written out so that asking does not need ml_dtypes.
_NARROW = {
    "bfloat16": (2.0**-7, (2 - 2.0**-7) * 2.0**127),
    "float8_e4m3fn": (2.0**-3, 448.0),
    "float8_e4m3fnuz": (2.0**-3, 240.0),
    "float8_e5m2": (2.0**-2, 57344.0),
    "float8_e5m2fnuz": (2.0**-2, 57344.0),
    "float8_e8m0fnu": (1.0, 2.0**127),
}
# Older models mask with -10000. A value below this says nothing of the size of its neighbours.
SOFT_MASK = -9000.0
_FLOATS = ("float16", "float32", "float64", *_NARROW)
NAMES = (*_FLOATS, "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
_SPELLINGS = {
    "float16": "half fp16 f16",
    "float32": "float fp32 f32",
    "float64": "double fp64 f64",
    "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3 f8_e4m3 fp8_e4m3 fp8e4m3 float8_e4m3",
    "float8_e4m3fnuz": "f8_e4m3fnuz",
    "float8_e5m2": "e5m2 f8_e5m2 fp8_e5m2 fp8e5m2",
    "float8_e5m2fnuz": "f8_e5m2fnuz",
    "float8_e8m0fnu": "e8m0 f8_e8m0 fp8_e8m0",
    "bool": "bool_",
    "int8": "char i8",
    "int16": "short i16",
    "int32": "int i32",
    "int64": "long i64",
    "uint8": "byte u8",
    "uint16": "u16",
    "uint32": "u32",
    "uint64": "u64",
}
_KNOWN = {name: name for name in NAMES} | {word: name for name, words in _SPELLINGS.items() for word in words.split()}


class DtypeError(InputError):
    """Its text names no file, so the reader of one adds that."""


def canonical(name: str) -> str:
    """`torch.half`, `Float16` and `fp16` are all `float16`."""
    word = name.strip().lower().rpartition(".")[2]
    if word not in _KNOWN:
        hint = near_miss(word, NAMES, t("Use one of {}.", listed(NAMES)))
        raise DtypeError(t("'{}' is not an element type that passgate reads.", name) + hint)
    return _KNOWN[word]


def spells(word: str, dtype: str) -> bool:
    """Whether a word, which may be anything, is one of that type's names."""
    return _KNOWN.get(word.lower(), word.lower()) == dtype


def numpy_dtype(name: str) -> np.dtype[Any]:
    name = canonical(name)
    if name not in _NARROW:
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError as error:
        raise DtypeError(t("Reading {} needs ml_dtypes. Run `pip install ml-dtypes`.", name)) from error
    narrow: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return narrow


def is_float(name: str) -> bool:
    """False also for a type that passgate cannot read, which a dump may still name."""
    return _KNOWN.get(name.lower().rpartition(".")[2]) in _FLOATS


def epsilon(name: str) -> float:
    """The gap between 1 and the next value; 0 for the exact types."""
    name = canonical(name)
    if name in _NARROW:
        return _NARROW[name][0]
    return float(np.finfo(name).eps) if is_float(name) else 0.0


def largest(name: str) -> float:
    """The largest finite value."""
    name = canonical(name)
    if name in _NARROW:
        return _NARROW[name][1]
    if name == "bool":
        return 1.0
    return float(np.finfo(name).max if is_float(name) else np.iinfo(name).max)


def smallest(name: str) -> float:
    """The smallest positive value of a floating type that has all its digits."""
    name = canonical(name)
    if name not in _NARROW:
        return float(np.finfo(name).tiny)
    return 2.0 ** (-6 if "e4m3" in name else -14 if "e5m2" in name else -126)
