"""The work that a template may do. It is counted, and not timed, so that a gate says the same on every machine.

One unit is about a byte that is read or made. An operation pays for all that it is given, before it runs; the few
that can make much more than they are given pay for that too.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from passgate.language import t

MOST_WORK = 50_000_000
MAX_GROWTH = 1_000_000
MAX_TEXT = 4 << 20
ITEM, OPERATION = 16, 128
"""What an item of a list costs, and one operation."""

_SHARED_TEMPLATES = 5
_SMALL = frozenset((float, bool, type(None)))


class Allowance:
    def __init__(self, units: int = MOST_WORK) -> None:
        self.left = units
        self._sizes: dict[int, tuple[int, Any]] = {}
        """By id, with the value, which keeps its id from being used again."""

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0:
            raise OverflowError(t("it takes more work than the limit for a template. Do that work in a step's command"))

    def read(self, *values: Any) -> None:
        self.spend(OPERATION + sum(map(self.size, values)))

    def size(self, value: Any) -> int:
        """A list that holds another twice counts it twice, as printing or comparing it would."""
        if isinstance(value, str | bytes):
            if len(value) > MAX_TEXT:
                raise OverflowError(t("it makes a text of more than the limit of {:,} characters", MAX_TEXT))
            return len(value)
        if type(value) in _SMALL:
            return 0
        if isinstance(value, int):
            return (value.bit_length() >> 7) ** 2  # division takes quadratic time
        if isinstance(value, range):
            return len(value) * (ITEM + self.size(value.start) + self.size(value.stop))
        if not isinstance(value, Collection):
            return 0
        if id(value) not in self._sizes:
            self.spend(OPERATION + len(value) * ITEM)
            items = [*value, *value.values()] if isinstance(value, Mapping) else value
            self._sizes[id(value)] = len(items) * ITEM + sum(map(self.size, items)), value
        return self._sizes[id(value)][0]

    def operate(self, name: str, arguments: list[Any], keywords: Mapping[str, Any]) -> None:
        """Pay for an operator, filter, test or method. What a method belongs to is its first argument."""
        given = [*arguments, *keywords.values()]
        self.read(*given)
        if name in _GROWTH and given:
            self.spend(_GROWTH[name](self, given[0], given[1:]))
        elif name in ("*", "**"):
            _check_power(name, *given)


def _check_power(operator: str, left: Any, right: Any) -> None:
    """`9 ** 9 ** 9` would take for ever, and could not be interrupted."""
    size = 0
    if operator == "**" and isinstance(left, int) and isinstance(right, int):
        size = (abs(left).bit_length() - 1) * right
    elif operator == "*":
        for items, times in ((left, right), (right, left)):
            size += len(items) * times if isinstance(items, Collection) and isinstance(times, int) else 0
    if size > MAX_GROWTH:
        raise OverflowError(t("`{}` would make more than the limit of {:,} bits or items", operator, MAX_GROWTH))
    current().spend(max(0, size) * (1 if isinstance(left, str) or isinstance(right, str) else ITEM))


def _width(allowance: Allowance, values: Collection[Any]) -> int:
    """A number may be a width or a count, and anything else is put in as it is."""
    return sum(abs(value) if isinstance(value, int) else allowance.size(value) for value in values)


def _length(value: Any) -> int:
    return len(value) if isinstance(value, Collection) else 1


def _at_each_item(allowance: Allowance, subject: Any, others: list[Any]) -> int:
    return _length(subject) * sum(map(allowance.size, others))


def _at_each(mark: str) -> Callable[[Allowance, Any, list[Any]], int]:
    return lambda allowance, subject, others: (1 + len(re.findall(mark, str(subject)))) * _width(allowance, others)


def _joined(allowance: Allowance, subject: Any, others: list[Any]) -> int:
    """The filter is given the items first, and the method the separator."""
    first = others[0] if others else ""
    if isinstance(subject, str | bytes) and not isinstance(first, str):
        return len(subject) * _length(first)
    return _at_each_item(allowance, subject, others)


def _replaced(allowance: Allowance, subject: Any, others: list[Any]) -> int:
    texts = [str(other) for other in others if not isinstance(other, int)]
    if isinstance(subject, bytes) or len(texts) != 2:
        return _at_each_item(allowance, str(subject), others)
    return max(str(subject).count(old) * len(new) for old, new in (texts, texts[::-1]))  # keywords have any order


def _formatted(allowance: Allowance, subject: Any, others: list[Any]) -> int:
    if not isinstance(subject, str | bytes):
        return 0
    text = str(subject)
    fields = re.findall(r"%(?:\([^%]*?\))?[-+ #.*\d]*|\{[^{}]*(?:\{[^{}]*\}[^{}]*)*", text)
    widths = sum(int(digits) for field in fields for digits in re.findall(r"\d+", field))
    if any("*" in field or "{" in field[1:] for field in fields):  # a width is among the values
        widths += len(fields) * sum(int(digits) for digits in re.findall(r"\d+", str(others)))
    return widths + len(fields) * (OPERATION + sum(map(allowance.size, others)))


def _summed(allowance: Allowance, subject: Any, others: list[Any]) -> int:
    of_lists = any(isinstance(other, list | tuple) for other in others)  # each partial sum is a copy
    return _length(subject) * allowance.size([subject, others]) // ITEM if of_lists else 0


def _nested(allowance: Allowance, subject: Any, others: list[Any]) -> int:
    return allowance.size(subject) * (8 + _width(allowance, others))


def _by_words(allowance: Allowance, subject: Any, others: list[Any]) -> int:
    """These go through a text in Python, and take quadratic time on some."""
    length = len(str(subject))
    return length * (OPERATION + length // 64 + sum(map(allowance.size, others)))


_GROWTH: dict[str, Callable[[Allowance, Any, list[Any]], int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill", "to_bytes"), lambda left, _, others: _width(left, others)),
    **dict.fromkeys(("batch", "slice"), lambda left, _, others: _width(left, others) * OPERATION),
    **dict.fromkeys(("translate", "trim", "strip", "lstrip", "rstrip", "rfind", "rindex"), _at_each_item),
    **dict.fromkeys(("rsplit", "rpartition"), _at_each_item),
    **dict.fromkeys(("%", "format", "format_map"), _formatted),
    **dict.fromkeys(("tojson", "pprint"), _nested),
    **dict.fromkeys(("wordwrap", "urlize", "striptags", "encode", "decode"), _by_words),
    "indent": _at_each("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]"),
    "expandtabs": _at_each(r"\t|\\t"),
    "join": _joined,
    "replace": _replaced,
    "sum": _summed,
    "round": lambda allowance, _, others: _width(allowance, others) ** 2,
}

_current: ContextVar[Allowance] = ContextVar("allowance")
_shared: ContextVar[Allowance | None] = ContextVar("shared_allowance", default=None)
current = _current.get


def within_limit(compute: Callable[[], Any]) -> Any:
    """Work out one template."""
    pool = _shared.get()
    units = min(MOST_WORK, pool.left) if pool else MOST_WORK
    token = _current.set(own := Allowance(units))
    try:
        own.spend(1)
        return compute()
    finally:
        _current.reset(token)
        if pool:
            pool.left -= units - max(0, own.left)


@contextmanager
def shared() -> Iterator[Allowance]:
    """One limit for all the templates of a run, however many it has. When none is `left`, the rest fail at once."""
    token = _shared.set(pool := Allowance(_SHARED_TEMPLATES * MOST_WORK))
    try:
        yield pool
    finally:
        _shared.reset(token)
