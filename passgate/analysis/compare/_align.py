"""Pair two dumps' operators. An extra call shifts msprobe's counters, so calls pair by order within their module."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from passgate.analysis.dumps.model import Operator

_WINDOW = 400  # calls matched at a time, since matching is quadratic
_DEEPEST = 100


@dataclass
class Node:
    operator: Operator
    name: str = ""  # the same as its partner's on the other side
    children: list[Node] = field(default_factory=list)
    depth: int = 0

    def flat(self) -> Iterator[Operator]:
        for child in self.children:
            yield from child.flat()
        yield self.operator


Paired = tuple[Node | None, Node | None]


def tree(operators: Sequence[Operator], name: Callable[[Operator], str]) -> list[Node]:
    """A module completes after its calls. Calls whose module was not dumped stand at the top."""
    top: list[Node] = []
    later: dict[str | None, Node] = {}
    for operator in reversed(operators):
        parent = later.get(operator.parent)
        if parent is None or parent.depth >= _DEEPEST:
            top.append(node := Node(operator, name(operator)))
        else:
            parent.children.append(node := Node(operator, name(operator), depth=parent.depth + 1))
        later[operator.key] = node
    for node in later.values():
        node.children.reverse()
    return top[::-1]


def unwrapped(nodes: list[Node], others: Container[str]) -> list[Node]:
    """A module that only this side has gives way to what it holds, if the other side has modules of that."""

    def holds_shared(node: Node) -> bool:
        return any(
            child.operator.is_module and (child.name in others or holds_shared(child)) for child in node.children
        )

    kept = []
    for node in nodes:
        node.children = unwrapped(node.children, others)
        doubled = any(child.operator.is_module and child.name == node.name for child in node.children)
        lone = node.name not in others and (holds_shared(node) or not node.name)
        kept += node.children if node.children and (doubled or lone) else [node]
    return kept


def _by_name(node: Node) -> Hashable:
    return node.operator.direction, node.operator.is_module, node.name


def _by_shapes(node: Node) -> Hashable:
    return _by_name(node), tuple(value.shape for value in node.operator.inputs + node.operator.outputs)


def _by_values(node: Node) -> Hashable:
    return _by_shapes(node), tuple(f"{value.max or 0:.2g} {value.min or 0:.2g}" for value in node.operator.outputs)


def _by_module(node: Node) -> Hashable:
    return (_by_name(node), node.operator.key.rpartition(".")[2]) if node.operator.is_module else id(node)


_Likeness = Callable[[Node], Hashable]


def _same_calls(golden: list[Node], actual: list[Node]) -> bool:
    return list(map(_by_name, golden)) == list(map(_by_name, actual))


def align(golden: list[Node], actual: list[Node]) -> list[Paired]:
    """In order; None stands for the side that lacks the call."""
    if _same_calls(golden, actual):
        return list(zip(golden, actual, strict=True))
    pairs: list[Paired] = []
    g = a = 0
    likenesses = [_by_module] * any(node.operator.is_module for node in actual) + [_by_values, _by_shapes, _by_name]
    while g < len(golden) or a < len(actual):
        found = _align(golden[g : g + _WINDOW], actual[a : a + _WINDOW], likenesses)
        if g + _WINDOW < len(golden) or a + _WINDOW < len(actual):
            found = found[: _WINDOW // 2]  # the rest may have partners beyond the window
        pairs += found
        g += sum(left is not None for left, _ in found)
        a += sum(right is not None for _, right in found)
    return _rejoin(pairs)


def _align(golden: list[Node], actual: list[Node], likenesses: Sequence[_Likeness]) -> list[Paired]:
    if not (golden and actual and likenesses):
        return [*((node, None) for node in golden), *((None, node) for node in actual)]
    keys = [list(map(likenesses[0], side)) for side in (golden, actual)]
    pairs: list[Paired] = []
    for _, g_from, g_to, a_from, a_to in SequenceMatcher(None, keys[0], keys[1], autojunk=False).get_opcodes():
        g, a = golden[g_from:g_to], actual[a_from:a_to]
        pairs += zip(g, a, strict=True) if _same_calls(g, a) else _align(g, a, likenesses[1:])
    return pairs


def _rejoin(pairs: list[Paired]) -> list[Paired]:
    """Modules that ran in another order are still the same modules."""
    lone = {_by_module(g): g for g, a in pairs if g and not a}
    moved = {_by_module(a) for g, a in pairs if a and not g} & lone.keys()
    return [
        (lone[_by_module(a)], a) if a and not g and _by_module(a) in moved else (g, a)
        for g, a in pairs
        if a or (g and _by_module(g) not in moved)
    ]
