"""Templates and conditions, in Jinja's sandbox. Jinja is imported only by flows that have any."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sized
from functools import cache
from typing import TYPE_CHECKING, Any

from passgate.errors import InputError, PassgateError

if TYPE_CHECKING:
    from jinja2 import Environment, Template, nodes

MAX_GROWTH = 1_000_000
_LONE = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)\}\}", re.DOTALL)


class ExpressionError(InputError):
    """A template or condition could not be worked out."""


class Names:
    """Dotted names for a template, looked up as they are used: `params.workload.size`."""

    def __init__(self, lookup: Callable[[str], Any]) -> None:
        self._lookup = lookup

    def __getitem__(self, name: str) -> Any:
        return self._lookup(name)


def _mentioned_in(name: str, text: str) -> bool:
    return re.search(rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])", text) is not None


def _check_growth(operator: str, left: Any, right: Any) -> None:
    """`9 ** 9 ** 9` would take for ever, and could not be interrupted."""
    size = 0
    if operator == "**" and isinstance(left, int) and isinstance(right, int):
        size = (abs(left).bit_length() - 1) * right
    elif operator == "*":
        for items, times in ((left, right), (right, left)):
            size += len(items) * times if isinstance(items, Sized) and isinstance(times, int) else 0
    if size > MAX_GROWTH:
        raise OverflowError(f"`{operator}` would make more than the limit of {MAX_GROWTH:,} bits or items")


@cache
def _environment() -> Environment:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Sandbox(ImmutableSandboxedEnvironment):
        intercepted_binops = frozenset(("*", "**"))

        def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
            _check_growth(operator, left, right)
            return super().call_binop(context, operator, left, right)

        def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
            """Not Jinja's ChainMap, which is copied for each condition at half of its whole cost."""
            return {**self.globals, **(d or {})}

    environment = Sandbox(undefined=StrictUndefined, keep_trailing_newline=True)
    environment.tests["mentioned_in"] = _mentioned_in
    environment.filters["percent"] = lambda fraction: f"{fraction:.1%}"
    environment.filters["some"] = some
    return environment


def some(names: list[str], most: int = 5) -> str:
    """A list in a sentence, cut short."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


@cache
def _expression(text: str) -> Callable[..., Any]:
    return _environment().compile_expression(text, undefined_to_none=False)


@cache
def _template(text: str) -> Template:
    return _environment().from_string(text)


def _guarded(text: str, compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except PassgateError:
        raise
    except Exception as error:  # a user's expression can fail in any way that Python can
        raise ExpressionError(f"`{text[:500]}{'...' * (len(text) > 500)}` cannot be worked out: {error}.") from error


def evaluate(expression: str, names: Mapping[str, Any]) -> Any:
    def compute() -> Any:
        value = _expression(expression)(**names)
        bool(value)  # raises if it is undefined
        return value

    return _guarded(expression, compute)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def render(text: str, names: Mapping[str, Any]) -> str:
    return str(_guarded(text, lambda: _template(text).render(**names))) if is_template(text) else text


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
    return evaluate(lone[1], names) if lone else render(value, names)


def references(template: str) -> Iterator[list[str]]:
    """The dotted names that a template uses, such as ["params", "workload", "size"]. Checks its syntax too."""
    if not is_template(template):
        return
    from jinja2 import meta

    _guarded(template, lambda: _template(template))
    tree = _environment().parse(template)
    free = meta.find_undeclared_variables(tree)
    yield from (chain for chain in _chains(tree) if chain[0] in free)


def _chains(node: nodes.Node) -> Iterator[list[str]]:
    from jinja2 import nodes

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
