"""Templates and conditions, in Jinja's sandbox. Jinja is imported only by flows that have any."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from passgate.engine.flow import allowance
from passgate.errors import InputError, PassgateError

if TYPE_CHECKING:
    from jinja2 import Environment, Template, nodes

_LONE = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)\}\}", re.DOTALL)


class ExpressionError(InputError):
    """A template or condition could not be worked out."""


class Names:
    """Dotted names for a template, looked up as they are used: `params.workload.size`."""

    def __init__(self, lookup: Callable[[str], Any]) -> None:
        self._lookup = lookup

    def __getitem__(self, name: str) -> Any:
        return self._lookup(name)


class FactNames(Names):
    """A step's facts."""

    def __init__(self, facts: Mapping[str, Any]) -> None:
        super().__init__(facts.__getitem__)
        self.facts = facts


@cache
def _environment(for_conditions: bool = False) -> Environment:
    from passgate.engine.flow.sandbox import Sandbox

    return Sandbox(for_conditions=for_conditions)


def some(names: list[str], most: int = 5) -> str:
    """A list in a sentence, cut short."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


@cache
def _expression(text: str, is_condition: bool) -> Callable[..., Any]:
    return _environment(is_condition).compile_expression(text, undefined_to_none=False)


@cache
def _template(text: str) -> Template:
    return _environment().from_string(text)


def _guarded(text: str, compute: Callable[[], Any]) -> Any:
    try:
        return allowance.within_limit(compute)
    except PassgateError:
        raise
    except Exception as error:  # a user's expression can fail in any way that Python can
        cause = f"{error}"[:500] + "." * (not f"{error}".endswith((".", "?")))
        raise ExpressionError(f"`{text[:500]}{'...' * (len(text) > 500)}` cannot be worked out: {cause}") from error


def evaluate(expression: str, names: Mapping[str, Any], *, is_condition: bool = True) -> Any:
    """A condition cannot be worked out once it uses an absent fact. A template may give that fact a `default`."""

    def compute() -> Any:
        value = _expression(expression, is_condition)(**names)
        allowance.current().read(value)  # raises if it is undefined, or holds anything that is
        return value

    return _guarded(expression, compute)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def render(text: str, names: Mapping[str, Any]) -> str:
    def compute() -> str:
        result = _template(text).render(**names)
        allowance.current().read(result)
        return result

    return str(_guarded(text, compute)) if is_template(text) else text


def expand(value: Any, names: Mapping[str, Any]) -> Any:
    """Fill in the templates in a value. A lone `{{ x }}` keeps its type, and in a list a list is spliced in."""
    if isinstance(value, dict):
        return {key: expand(item, names) for key, item in value.items()}
    if isinstance(value, list):
        result: list[Any] = []
        for item in (expand(item, names) for item in value):
            result += item if isinstance(item, list) else [] if item is None else [item]
        return result
    if not isinstance(value, str):
        return value
    lone = _LONE.fullmatch(value)
    return evaluate(lone[1], names, is_condition=False) if lone else render(value, names)


@cache
def parse(template: str) -> nodes.Template:
    """Of a template whose syntax is sound."""
    return _environment().parse(template)


@cache
def references(template: str) -> list[list[str]]:
    """The dotted names that a template uses, such as ["params", "workload", "size"]. Checks its syntax too."""
    if not is_template(template):
        return []
    from jinja2 import meta

    _guarded(template, lambda: _template(template))
    # It changes the tree that it is given, so it gets one of its own.
    free = _guarded(template, lambda: meta.find_undeclared_variables(_environment().parse(template)))
    return [chain for chain in _chains(parse(template)) if chain[0] in free]


def _chains(node: nodes.Node) -> Iterator[list[str]]:
    from jinja2 import nodes

    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):  # a method is no part of a name
        for child in (node.node.node, *node.iter_child_nodes(exclude=("node",))):
            yield from _chains(child)
        return
    chain: list[str] = []
    inner = node
    while True:
        if isinstance(inner, nodes.Getattr):
            chain.insert(0, inner.attr)
        elif isinstance(inner, nodes.Getitem) and isinstance(inner.arg, nodes.Const):
            chain.insert(0, str(inner.arg.value))
        else:
            break
        inner = inner.node
    if isinstance(inner, nodes.Name):
        yield [inner.name, *chain]
    else:
        for child in inner.iter_child_nodes():
            yield from _chains(child)
