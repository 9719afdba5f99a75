"""Templates and conditions, in Jinja's sandbox. Jinja is imported only by flows that have any."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from passgate.engine.flow import allowance
from passgate.errors import InputError, PassgateError
from passgate.language import Text, mapped, said, sentences, some, t, translated

if TYPE_CHECKING:
    from jinja2 import Environment, Template, nodes

_LONE = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)\}\}", re.DOTALL)


class ExpressionError(InputError):
    """A template or condition could not be worked out."""


@cache
def _environment(for_conditions: bool = False, language: str = "en") -> Environment:
    from passgate.engine.flow.sandbox import Sandbox

    return Sandbox({"some": some, "percent": lambda share: f"{share:.1%}"}, language, for_conditions=for_conditions)


@cache
def _expression(text: str, is_condition: bool) -> Callable[..., Any]:
    return _environment(is_condition).compile_expression(text, undefined_to_none=False)


@cache
def _template(text: str, language: str = "en") -> Template:
    return _environment(False, language).from_string(text)


def _guarded(text: str, compute: Callable[[], Any]) -> Any:
    try:
        return allowance.within_limit(compute)
    except PassgateError:
        raise
    except Exception as error:  # a user's expression can fail in any way that Python can
        cause = mapped(str(error), lambda text: text[:500] + "." * (not text.endswith((".", "?", "。", "？"))))
        shown = text[:500] + "..." * (len(text) > 500)
        raise ExpressionError(t("`{}` cannot be worked out: {}", shown, cause)) from error


def evaluate(expression: str, names: Mapping[str, Any], *, is_condition: bool = True) -> Any:
    """A condition cannot be worked out once it uses an absent fact. A template may give that fact a `default`."""

    def compute() -> Any:
        value = _expression(expression, is_condition)(**names)
        allowance.current().read(value)  # raises if it is undefined, or holds anything that is
        return value

    return _guarded(expression, compute)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def render(text: str, names: Mapping[str, Any], language: str = "en") -> str:
    """`language` is that of the facts which are messages. Conditions and arguments always get their English."""

    def compute() -> str:
        result = _template(text, language).render(**names)
        allowance.current().read(result)
        return result

    return str(_guarded(text, compute)) if is_template(text) else text


def message(template: str, names: Mapping[str, Any]) -> str:
    """A flow's words for a person. They are rendered in the other language only if that is asked for."""
    pattern = translated(template)

    @cache
    def say(language: str) -> str:
        if language == "en":
            return render(template, names)
        with suppress(ExpressionError):  # the English decides whether it can be worked out
            return said(sentences([render(said(pattern, language), names, language)]), language)
        return say("en")

    return Text(say) if template else ""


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
