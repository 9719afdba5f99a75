"""How far two tensors may differ. The defaults are code, because a user's test process may have numpy alone."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from passgate.analysis.tensors.dtypes import spells
from passgate.errors import InputError
from passgate.language import sentences, t

# Relative L2 error. Three or four steps of rounding for the half types; more for the wide ones, where the order of
# a long sum matters more than the last digit.
_BY_DTYPE = {"float64": 1e-9, "float32": 1e-4, "float16": 4e-3, "bfloat16": 2.5e-2}
# The worst of millions of healthy elements lies five or six deviations out.
_ELEMENT_FACTOR = 8


@dataclass(frozen=True)
class Tolerance:
    rel_l2: float = 0.0
    element: float = 0.0  # one element's error, over its golden size plus its row's or tensor's root mean square
    absolute: float = 0.0  # a tensor with no error above this matches, whatever its scale
    unequal: float = 0.0  # the share of integers or booleans that may differ

    @classmethod
    def of(cls, value: float) -> Tolerance:
        """One number: the relative L2 error of floats, or the share of integers that may differ."""
        return cls(rel_l2=value, element=value * _ELEMENT_FACTOR, unequal=value)


def _default(dtype: str) -> float:
    if dtype.startswith("float8"):
        return 0.08 if "e4m3" in dtype else 0.15
    return _BY_DTYPE.get(dtype, 0.0)


def coarser(*dtypes: str) -> str:
    return max(dtypes, key=_default)


def default_tolerance(*dtypes: str) -> Tolerance:
    """What the coarsest of the types needs. Integers and booleans are exact."""
    return replace(Tolerance.of(_default(coarser(*dtypes))), unequal=0.0)


def parse_tolerance(text: str) -> Tolerance:
    """`exact`, a number, or limits by name, as in `rel_l2=0.01,element=0.5`."""
    if text.strip().lower() == "exact":
        return Tolerance()
    parts = [part.rpartition("=") for part in text.lower().split(",")]
    if any(not name.strip() and number.strip()[:1].isdigit() for name, _, number in parts[1:]):
        why = t("'{}' is not a tolerance: a comma separates limits. Write decimals with a point: 0.05.", text)
        raise InputError(why)
    try:
        limits = {name.strip() or "all": float(number) for name, _, number in parts}
        if len(limits) < len(parts):
            raise InputError(t("'{}' is not a tolerance: it gives one limit twice. Keep one of the two.", text))
        if any("_" in number for _, _, number in parts) or not all(0 <= limit < math.inf for limit in limits.values()):
            raise ValueError(text)
        base = Tolerance.of(limits.pop("all", limits.get("rel_l2", 0.0)))
        return replace(base, **limits)
    except (TypeError, ValueError):
        why = t("'{}' is not a tolerance. Give a number from 0 up, such as 0.01, or 'exact'.", text)
        way = t("Or name limits from rel_l2, element, absolute and unequal, such as rel_l2=0.01,element=0.5.")
        raise InputError(sentences([why, way])) from None


class Tolerances:
    """The user's overrides, by a glob on names or by dtype. A name beats a dtype, and a later pattern an earlier."""

    def __init__(self, overrides: Mapping[str, str] | None = None) -> None:
        self._given = {pattern: parse_tolerance(str(value)) for pattern, value in (overrides or {}).items()}
        self.unused = list(self._given)

    def chosen(self, names: Sequence[str], *dtypes: str) -> Tolerance | None:
        """The override for a tensor that goes by any of the names, if there is one."""
        by_type = [pattern for pattern in self._given if spells(pattern, coarser(*dtypes))]
        return self._last(by_type + [p for p in self._given if any(n == p or fnmatchcase(n, p) for n in names)])

    def named(self, name: str, role: str) -> Tolerance | None:
        """The override for an input or parameter. The pattern must say which: `*` does not let inputs differ."""
        return self._last([p for p in self._given if role in p.lower() and fnmatchcase(name, p)])

    def _last(self, fitting: list[str]) -> Tolerance | None:
        self.unused = [pattern for pattern in self.unused if pattern not in fitting]
        return self._given[fitting[-1]] if fitting else None

    @property
    def used(self) -> list[str]:
        return [pattern for pattern in self._given if pattern not in self.unused]
