"""Pair two dumps' operators. An extra call shifts msprobe's counters, so calls pair by order within their module."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from passgate.analysis.compare._rules import api
from passgate.analysis.dumps.model import Operator

_WINDOW = 400  # calls matched at a time, since matching is quadratic
_DEEPEST = 100


@dataclass
class Node:
    operator: Operator
    children: list[Node] = field(default_factory=list)
    depth: int = 0

    def flat(self) -> Iterator[Operator]:
        for child in self.children:
            yield from child.flat()
        yield self.operator


Paired = tuple[Node | None, Node | None]


def tree(operators: Sequence[Operator]) -> list[Node]:
    """A module completes after its calls. Calls whose module was not dumped stand at the top."""
    top: list[Node] = []
    later: dict[str | None, Node] = {}
    for operator in reversed(operators):
        parent = later.get(operator.parent)
        if parent is None or parent.depth >= _DEEPEST:
            top.append(node := Node(operator))
        else:
            parent.children.append(node := Node(operator, depth=parent.depth + 1))
        later[operator.key] = node
    for node in later.values():
        node.children.reverse()
    return top[::-1]


def _by_name(operator: Operator) -> Hashable:
    # A module goes by its path, so that one of another class in the same place is its pair.
    return operator.direction, operator.key.rsplit(".", 3)[0] if operator.is_module else api(operator)


def _by_shapes(operator: Operator) -> Hashable:
    return _by_name(operator), tuple(value.shape for value in operator.inputs + operator.outputs)


def _by_values(operator: Operator) -> Hashable:
    return _by_shapes(operator), tuple(f"{value.max or 0:.2g} {value.min or 0:.2g}" for value in operator.outputs)


_Likeness = Callable[[Operator], Hashable]


def _same_calls(golden: list[Node], actual: list[Node]) -> bool:
    return [_by_name(node.operator) for node in golden] == [_by_name(node.operator) for node in actual]


def align(golden: list[Node], actual: list[Node]) -> list[Paired]:
    """In order; None stands for the side that lacks the call."""
    if _same_calls(golden, actual):
        return list(zip(golden, actual, strict=True))
    pairs: list[Paired] = []
    g = a = 0
    while g < len(golden) or a < len(actual):
        found = _align(golden[g : g + _WINDOW], actual[a : a + _WINDOW], (_by_values, _by_shapes, _by_name))
        if g + _WINDOW < len(golden) or a + _WINDOW < len(actual):
            found = found[: _WINDOW // 2]  # the rest may have partners beyond the window
        pairs += found
        g += sum(left is not None for left, _ in found)
        a += sum(right is not None for _, right in found)
    return _rejoin(pairs)


def _align(golden: list[Node], actual: list[Node], likenesses: Sequence[_Likeness]) -> list[Paired]:
    if not (golden and actual and likenesses):
        return [*((node, None) for node in golden), *((None, node) for node in actual)]
    keys = [[likenesses[0](node.operator) for node in side] for side in (golden, actual)]
    pairs: list[Paired] = []
    for _, g_from, g_to, a_from, a_to in SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes():
        g, a = golden[g_from:g_to], actual[a_from:a_to]
        pairs += zip(g, a, strict=True) if _same_calls(g, a) else _align(g, a, likenesses[1:])
    return pairs


def _rejoin(pairs: list[Paired]) -> list[Paired]:
    """Modules that ran in another order are still the same modules."""
    lone = {g.operator.key: g for g, a in pairs if g and not a and g.operator.is_module}
    moved = {a.operator.key for g, a in pairs if a and not g} & lone.keys()
    return [
        (lone[a.operator.key], a) if a and not g and a.operator.key in moved else (g, a)
        for g, a in pairs
        if a or (g and g.operator.key not in moved)
    ]
