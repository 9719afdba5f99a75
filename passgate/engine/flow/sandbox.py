"""Jinja's sandbox, in which all work is paid for and nothing stands in for an absent fact."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any, cast

from jinja2 import StrictUndefined, Undefined, UndefinedError, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from passgate.engine.flow import allowance
from passgate.engine.flow.names import FactNames, Names
from passgate.errors import near_miss
from passgate.language import Text, said, t

_ASK_IF_DEFINED = ("default", "d", "defined", "undefined")
_READ_NO_ITEMS = ("length", "count", "first", "last")
_BY_ITEM = ("list", "sort", "unique", "groupby", "batch", "slice", "join", "min", "max", "map", "select", "reject")
_DATA = (Mapping, Names, str, list, int, float, type(None))


class _Settings(dict[Any, Any]):
    """A map that holds no facts, so a condition may ask it for a key that it lacks."""


class _Namespace(Namespace):
    def __repr__(self) -> str:
        return "<Namespace>"  # what it holds changes, so it cannot be paid for once


def _mentioned_in(name: str, text: str) -> bool:
    return re.search(rf"(?<![A-Za-z0-9_]){re.escape(name)}(?![A-Za-z0-9_])", text) is not None


def _in(language: str, value: Any) -> Any:
    """A fact that is a message, or a list of those, as plain text."""
    if isinstance(value, list) and Text in map(type, value):
        return [said(item, language) for item in value]
    return said(value, language)


def _paid(name: str, function: Callable[..., Any], language: str) -> Callable[..., Any]:
    """A filter or test. One that takes the context is never worked out as the template is compiled."""
    takes_jinja = hasattr(function, "jinja_pass_arg")

    @pass_context
    def paid(context: Context, /, *arguments: Any, **keywords: Any) -> Any:
        left = allowance.current()
        if name in _ASK_IF_DEFINED or name in _READ_NO_ITEMS:
            left.read()
        else:
            left.operate(name, list(arguments), keywords)
            arguments = tuple(_in(language, each) for each in arguments)
        if name in _BY_ITEM and isinstance(arguments[0], str):
            left.spend(len(arguments[0]) * allowance.OPERATION)
        result = context.call(function, *arguments, **keywords) if takes_jinja else function(*arguments, **keywords)
        return list(result) if isinstance(result, Iterator) else result  # a lazy `select` is true even when empty

    return paid


@pass_context
def _read(context: Context, value: Any) -> Any:
    allowance.current().read(value)
    return _in(cast(Sandbox, context.environment).language, value)


@pass_context
def _spend(_: Context, units: int) -> None:
    allowance.current().spend(units)


def _through(name: str, node: nodes.Expr, *arguments: nodes.Expr) -> nodes.Filter:
    """The names of these filters have a space, so that no template can use them after a bar."""
    return nodes.Filter(node, f"passgate {name}", list(arguments), [], None, None, lineno=node.lineno)


def _cost(*parts: nodes.Node) -> nodes.Filter:
    inside = [each for part in parts for each in (part, *part.find_all(nodes.Node))]
    text = sum(len(each.data) for each in inside if isinstance(each, nodes.TemplateData))
    return _through("spend", nodes.Const(allowance.OPERATION * (1 + len(inside)) + text))


class _Meter(NodeTransformer):
    """Makes a template pay for what Jinja compiles to plain Python, with no hook of its own."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For | nodes.Macro | nodes.CallBlock | nodes.Block):
            node.body.insert(0, nodes.ExprStmt(_cost(*node.iter_child_nodes(exclude=("iter",)))))
        match node:
            case nodes.For(test=nodes.Node() as test):
                node.test = nodes.Or(_cost(test), test)
            case nodes.Compare() | nodes.Operand():
                node.expr = _through("read", node.expr)
            case nodes.Concat() | nodes.Output():
                node.nodes = [
                    each if isinstance(each, nodes.TemplateData) else _through("read", each) for each in node.nodes
                ]
            case nodes.Getitem(arg=nodes.Slice()):
                node.node = _through("read", node.node)
            case nodes.Pair():
                node.key = _through("read", node.key)
            case nodes.Dict():
                return _through("settings", node)
            case nodes.Call(node=nodes.Getattr() as method):
                node.node = _through("method", method.node, nodes.Const(method.attr))
        return node


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)
    intercepted_unops = frozenset(ImmutableSandboxedEnvironment.default_unop_table)

    def __init__(self, filters: Mapping[str, Callable[..., Any]], language: str, *, for_conditions: bool) -> None:
        """In a condition, the very look at an absent fact is an error, so no test or filter gets to excuse it."""
        super().__init__(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
        self._for_conditions, self.language = for_conditions, language
        self.globals["namespace"] = _Namespace
        del self.globals["lipsum"], self.filters["random"]  # a gate must say the same each time
        self.tests["mentioned_in"] = _mentioned_in
        self.filters.update(filters, attr=self.getattr)
        tests: dict[str, Any] = self.tests
        self.tests = {name: _paid(name, test, language) for name, test in tests.items()}
        self.filters = {name: _paid(name, each, language) for name, each in self.filters.items()}
        own = {"read": _read, "spend": _spend, "settings": _Settings, "method": pass_context(partial(self._method))}
        self.filters.update({f"passgate {name}": each for name, each in own.items()})

    def _generate(self, source: nodes.Template, *args: Any, **kwargs: Any) -> str:
        return super()._generate(_Meter().visit(source).set_environment(self), *args, **kwargs)

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Not Jinja's ChainMap, which is copied for each condition at half of its whole cost."""
        return {**self.globals, **(d or {})}

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        allowance.current().operate(operator, [left, right], {})
        return super().call_binop(context, operator, left, right)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        allowance.current().read(arg)
        return super().call_unop(context, operator, arg)

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        method = getattr(function, "__wrapped__", function)  # Jinja wraps `str.format`
        owner = [method.__self__] if hasattr(method, "__self__") else []
        given = {name: value for name, value in keywords.items() if name not in ("_loop_vars", "_block_vars")}
        name = getattr(method, "__name__", "")
        allowance.current().spend(4 * allowance.OPERATION)
        if name == "get" and owner and isinstance(owner[0], Mapping) and arguments:
            self.getitem(owner.pop(), arguments[0])
        allowance.current().operate(name, [*owner, *arguments], given)
        return super().call(context, function, *arguments, **keywords)

    def _method(self, _: Context, obj: Any, name: str) -> Any:
        """Only a call gets a method: `facts.result.items` is a fact, and `facts.result.items()` is not."""
        return self.getitem(obj, name) if isinstance(obj, Names) else super().getattr(obj, name)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        allowance.current().read(argument)
        if not isinstance(obj, _DATA):
            value = super().getitem(obj, argument)
            return self._absent(obj, argument) if isinstance(value, Undefined) or callable(value) else value
        try:
            value = cast(Any, obj)[argument]
        except (LookupError, TypeError):
            return self._absent(obj, argument)
        is_setting = isinstance(value, dict) and isinstance(obj, Names) and not isinstance(obj, FactNames)
        return _Settings(value) if is_setting and self._for_conditions else said(value, self.language)

    def _absent(self, obj: Any, name: Any) -> Undefined:
        known = obj.facts if isinstance(obj, FactNames) else obj if isinstance(obj, dict) else {}
        absent = t("{} is absent.", f"{name!r:.80}")
        if not self._for_conditions or isinstance(obj, _Settings):
            return self.undefined(absent)
        hint = near_miss(name, list(map(str, known))) if isinstance(name, str) and len(known) < 200 else ""
        raise UndefinedError(absent + hint)
