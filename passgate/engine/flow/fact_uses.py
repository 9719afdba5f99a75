"""The check, as a flow loads, of each fact that a template uses and each value that it is compared with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from jinja2 import nodes

from passgate.engine.definition import Param, Step
from passgate.engine.facts import Fact
from passgate.engine.flow.registry import find_task
from passgate.errors import InputError, near_miss
from passgate.language import listed, t

NOTE = Fact("record", fields={"text": Fact("text"), "repeated": Fact("bool")})

_WRITTEN = {"sections": Fact.of(dict[str, str], "The writer's text, by heading.")}
_CHANGED = {"base": Fact("text", "The source before the change."), "files": Fact.of(list[str], "The changed files.")}
BY_KIND: dict[str, dict[str, Fact]] = {
    "task": {},
    "note": _WRITTEN,
    "edit": _WRITTEN | _CHANGED,
    "probe": _WRITTEN | _CHANGED,
    "files": {
        "imported": Fact.of(list[str], "The names of what was handed in."),
        "reason": Fact("text", "Why the same files were handed in again."),
    },
    "loop": {
        "met": Fact("bool", "Whether `until` holds."),
        "again": Fact("bool", "Whether another round follows."),
        "rounds": Fact("int", "How many rounds there were."),
    },
}
_OF_EVERY_STEP = {"dir": Fact("text"), "skipped": Fact("bool")}

_SAME_ITEMS = ("list", "sort", "unique", "reverse", "select", "reject", "selectattr", "rejectattr")
_ONE_ITEM = ("first", "last", "min", "max")
_ORDERING = ("lt", "lessthan", "<", "le", "lteq", "<=", "gt", "greaterthan", ">", "ge", "gteq", ">=")
_COMPARING = ("eq", "equalto", "==", "ne", "!=", "sameas", *_ORDERING)

_Found = list[tuple[str, Fact]]
"""What an expression may stand for, each with its name. Empty if that is not known."""


def own_facts(kind: str, task: str) -> Fact:
    """Of a step. Nothing is known of a command's, or of a task's that declares none."""
    declared = getattr(find_task(task), "FACTS", None) if task else {}
    if kind not in BY_KIND or declared is None:
        return Fact("any")
    if not isinstance(declared, Mapping) or not all(isinstance(fact, Fact) for fact in declared.values()):
        raise InputError(t("FACTS of the task '{}' must map each name to a passgate.engine.facts.Fact.", task))
    return Fact("record", fields={**declared, **BY_KIND[kind]})


def seen_by_later_steps(step: Step) -> Fact:
    own = own_facts(step.kind, step.task or step.examine)
    return replace(own, fields={**_OF_EVERY_STEP, **own.fields})


def of_params(params: Mapping[str, Param]) -> Fact:
    """Those with `choices`, which a condition may misspell like a verdict."""
    root: dict[str, Any] = {}
    for key, param in params.items():
        if param.choices and param.type == "text":
            *groups, name = key.split(".")
            fields = root
            for group in groups:
                fields = fields.setdefault(group, Fact("any", fields={})).fields
            fields[name] = Fact("text", values=param.choices)
    return Fact("any", fields=root)


def check(tree: nodes.Template, known: Mapping[str, Fact]) -> None:
    """Raises InputError at the first mistake."""
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    _visit(tree, {name: [(name, fact)] for name, fact in known.items() if name not in assigned})


def _visit(node: nodes.Node, scope: dict[str, _Found]) -> _Found:
    match node:
        case nodes.Name():
            return scope.get(node.name, [])
        case nodes.Getattr():
            return _field(_visit(node.node, scope), node.attr)
        case nodes.Getitem(arg=nodes.Const() as key):
            return _field(_visit(node.node, scope), key.value)
        case nodes.For(target=nodes.Name() as target):
            inner = scope | {target.name: _items(_visit(node.iter, scope))}
            for child in node.iter_child_nodes(exclude=("iter", "target")):
                _visit(child, inner)
            return []
        case nodes.Assign(target=nodes.Name() as target):
            found = _visit(node.node, scope)
            scope[target.name] = [] if target.name in scope else found
            return []
        case nodes.Call(node=nodes.Getattr() as method):
            owner = _visit(method.node, scope)
            for child in node.iter_child_nodes(exclude=("node",)):
                _visit(child, scope)
            return _field(owner, next(_literals(node.args[0]), None)) if method.attr == "get" and node.args else []

    parts = [_visit(child, scope) for child in node.iter_child_nodes()]
    match node:
        case nodes.Operand():
            return parts[0]
        case nodes.CondExpr():
            return list(dict(each for part in parts[1:] for each in part).items())
        case nodes.Getitem():
            return parts[0] if isinstance(node.arg, nodes.Slice) else _items(parts[0])
        case nodes.Compare():
            sides = [node.expr, *(operand.expr for operand in node.ops)]
            for index, operand in enumerate(node.ops):
                _compare(parts[index], operand.op, sides[index + 1])
                _compare_from_left(sides[index], operand.op, parts[index + 1])
        case nodes.Test():
            _test(parts[0], node.name, node.args)
        case nodes.Filter(node=nodes.Node()):
            return _filter(parts[0], node)
    return []


def _field(found: _Found, key: Any) -> _Found:
    fields: _Found = []
    for name, fact in found if key is not None else ():
        inner = f"{name}.{key}" if isinstance(key, str) else f"{name}[{key}]"
        if key in fact.fields:
            fields.append((inner, fact.fields[key]))
        elif fact.type == "map" or (fact.type in ("list", "text") and isinstance(key, int)):
            fields += [(inner, fact.items)] if fact.items else []
        elif fact.type == "record":
            hint = near_miss(str(key), fact.fields, t("There are: {}.", listed(fact.fields) or t("none")))
            raise InputError(t("there is no fact '{}'.", inner) + hint)
        elif fact.type != "any":
            raise InputError(t("there is no fact '{}', since '{}' is {}.", inner, name, str(fact)))
    return fields


def _items(found: _Found) -> _Found:
    return [(f"{name}[]", fact.items) for name, fact in found if fact.type == "list" and fact.items]


def _attribute(found: _Found, path: nodes.Node) -> _Found:
    if not isinstance(path, nodes.Const) or "," in str(path.value):
        return []
    for key in str(path.value).split("."):
        found = _field(found, int(key) if key.isdecimal() else key)
    return found


def _filter(found: _Found, node: nodes.Filter) -> _Found:
    items, arguments = _items(found), node.args
    by_attribute = node.name in ("selectattr", "rejectattr") and arguments
    path = arguments[0] if by_attribute else next((each.value for each in node.kwargs if each.key == "attribute"), None)
    chosen = _attribute(items, path) if path else items
    test = arguments[1:] if by_attribute else arguments if node.name in ("select", "reject") else []
    if test and isinstance(test[0], nodes.Const):
        _test(chosen, test[0].value, test[1:])
    if node.name == "map" and path:
        return [(name, Fact("list", items=fact)) for name, fact in chosen]
    if node.name in _SAME_ITEMS:
        return [(name, fact) for name, fact in found if fact.type == "list"]
    return items if node.name in _ONE_ITEM else []


def _literals(node: nodes.Node) -> Iterator[Any]:
    if isinstance(node, nodes.Const):
        yield node.value
    elif isinstance(node, nodes.Neg):
        yield from (-value for value in _literals(node.node) if isinstance(value, int | float))


def _test(found: _Found, name: str, arguments: list[nodes.Expr]) -> None:
    if name in ("true", "false"):
        _admit(found, name == "true")
    elif arguments:
        _compare(found, name, arguments[0])


def _compare(found: _Found, operator: str, other: nodes.Node) -> None:
    members = other.items if operator in ("in", "notin") and isinstance(other, nodes.List | nodes.Tuple) else []
    for node in [other] if operator in _COMPARING else members:
        for value in _literals(node):
            _admit(found, value)


def _compare_from_left(other: nodes.Node, operator: str, found: _Found) -> None:
    if operator in _COMPARING:
        _compare(found, operator, other)
        return
    for value in _literals(other):
        _admit(_items(found), value)
        _field([(name, fact) for name, fact in found if fact.type == "record"], value)


def _admit(found: _Found, value: Any) -> None:
    """A whole number may well be compared with a fraction, and anything with none."""
    shapes = [replace(fact, type="float") if fact.type == "int" else fact for _, fact in found]
    if found and value is not None and not any(shape.admits(value) for shape in shapes):
        name, fact = found[0]
        hint = near_miss(value, fact.values) if isinstance(value, str) else ""
        raise InputError(t("'{}' is {}, so it cannot be compared with {}.", name, str(fact), repr(value)) + hint)
