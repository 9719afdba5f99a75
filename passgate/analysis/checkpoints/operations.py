"""Which operations lie between the good checkpoints and the first bad one.

Checkpoint numbers cannot tell: any amount of work may lie between 2_x and 3_y. So the kernel's Python source is read,
never run, and the bad checkpoint's tensor is followed back to tensors that matched, or to the kernel's arguments.
Every branch counts as taken, so that doubt leaves more suspects and not fewer.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from string import Template

from passgate.analysis.checkpoints.judge import held
from passgate.analysis.checkpoints.model import Checkpoints
from passgate.language import listed, sentences, t

_LIBRARIES = {"pypto", "numpy", "torch", "scipy", "jax", "math"}
_NO_TENSOR = {"print", "len", "range", "isinstance", "type", "str", "repr"}
_DESCRIPTIONS = {"shape", "dtype", "ndim", "size", "device", "dim", "numel"}
_SCALARS = {"int", "float", "bool", "str"}
_MOST_STEPS = 200_000


@dataclass(frozen=True, order=True)
class Operation:
    file: str
    line: int
    column: int
    code: str
    opaque: bool = False
    """A call of a function that is defined elsewhere, and so may hold any number of operations."""


@dataclass(frozen=True)
class Span:
    operations: list[Operation]
    unknown: str = ""
    """Why they cannot be counted."""

    @property
    def single(self) -> bool:
        return len(self.operations) == 1 and not self.operations[0].opaque


@dataclass(eq=False)
class _Value:
    """A tensor. What does not depend on the kernel's arguments is a constant, and is None in its place."""

    made_by: Operation | None = None
    inputs: list[_Value] = field(default_factory=list)


_Names = dict[str, _Value | None]


def find_span(sources: Mapping[str, bytes], result: Checkpoints, function: str | None = None) -> Span:
    """`sources` are the files that may hold the kernel, and `function` its name if that is known."""
    first, last_good = result.first, result.last_good
    if not first:
        return Span([])
    traces, unread = [], ""
    for file, text in sources.items():
        try:
            traces += [trace for trace in _traces(file, ast.parse(text), function) if trace.saved(first)]
        except (SyntaxError, ValueError, RecursionError) as error:  # it may have nothing to do with the kernel
            unread = unread or t("{} cannot be followed as Python: {}.", file, error)
    # A golden in the same file may fill a dict under the same names.
    traces = [trace for trace in traces if trace.dumps] or traces
    if len(traces) > 1:
        why = t("Several functions save {}: {}.", first, listed(trace.place for trace in traces[:5]))
        return Span([], sentences([why, t("Name the kernel's with precision.source or precision.function.")]))
    if not traces:
        kind = t("Python function named {}", function) if function else t("Python function")
        return Span([], unread or t("No {} was found that saves {} under a literal name.", kind, first))
    trace = traces[0]
    if last_good and not trace.saved(last_good):
        return Span([], t("{} and {} are not saved by the same function, or one that it calls.", last_good, first))
    bad = trace.saved(first)
    later = bool(result.iteration) or trace.is_indexed(first)
    matched = set(_matched(trace, result, first)) - (set(bad) if later else set())
    operations = _behind(bad if later else bad[:1], matched)
    nothing = t("No operation leads to {}, so check its golden and the inputs.", first)
    return Span(operations, "" if operations else nothing)


def _matched(trace: _Trace, result: Checkpoints, first: str) -> Iterator[_Value]:
    bad = next(row for row in result.tensors if row.name == first)
    # With a name for each iteration, one place in the source may have saved both good and bad tensors.
    doubted = {value for row in result.tensors if not held(row, bad) for value in trace.saved(row.name)}
    for row in result.tensors:
        values = trace.saved(row.name)
        if row.status == "match" and row.compared == row.saved == len(values) == 1:  # outside any loop
            yield from values
        elif held(row, bad):
            yield from (value for value in values if not (trace.is_indexed(row.name) and value in doubted))


def _behind(values: list[_Value], matched: set[_Value]) -> list[Operation]:
    operations, seen, waiting = set(), set(matched), list(values)
    while waiting:
        if (value := waiting.pop()) not in seen:
            seen.add(value)
            operations |= {value.made_by} if value.made_by else set()
            waiting += value.inputs
    return sorted(operations)


def _traces(file: str, module: ast.Module, wanted: str | None) -> Iterator[_Trace]:
    """One for each outermost function that saves a checkpoint itself."""
    functions = {node.name: node for node in ast.walk(module) if isinstance(node, ast.FunctionDef)}
    libraries = set(_LIBRARIES)
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            libraries |= {each.asname for each in node.names if each.asname and _is_library(each.name)}
        elif isinstance(node, ast.ImportFrom) and _is_library(node.module or ""):
            libraries |= {each.asname or each.name for each in node.names}
    traces = {
        name: _Trace(file, functions, libraries, function)
        for name, function in functions.items()
        if name == wanted or (not wanted and any(_checkpoint(node) for node in ast.walk(function)))
    }
    called = {name for trace in traces.values() for name in trace.called}
    yield from (trace for name, trace in traces.items() if name not in called)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _checkpoint(node: ast.AST) -> tuple[str, ast.expr] | None:
    """The name and tensor in `pass_verify_save(tensor, "name")`, `d["name"] = tensor` or `d["name"].append(tensor)`."""
    match node:
        case ast.Call(func=ast.Name(id="pass_verify_save") | ast.Attribute(attr="pass_verify_save")):
            given = dict(zip(("tensor", "fname"), node.args, strict=False))
            given |= {each.arg: each.value for each in node.keywords if each.arg}
            name, tensor = given.get("fname"), given.get("tensor")
        case ast.Assign(targets=[ast.Subscript(slice=name)], value=tensor):
            pass
        case ast.Call(func=ast.Attribute(value=ast.Subscript(slice=name), attr="append"), args=[tensor]):
            pass
        case _:
            return None
    if isinstance(name, ast.JoinedStr) and tensor:
        return "".join(str(part.value) if isinstance(part, ast.Constant) else "${i}" for part in name.values), tensor
    return (name.value, tensor) if isinstance(name, ast.Constant) and isinstance(name.value, str) and tensor else None


def _root(node: ast.expr) -> str | None:
    """The x of x.a[0].b."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _joined(*values: _Value | None) -> _Value | None:
    tensors = list(dict.fromkeys(filter(None, values)))
    return _Value(None, tensors) if len(tensors) > 1 else next(iter(tensors), None)


class _Trace:
    """The flow of tensors through one function, and those of its file that it calls."""

    def __init__(
        self, file: str, functions: Mapping[str, ast.FunctionDef], libraries: set[str], entry: ast.FunctionDef
    ) -> None:
        self._file, self._functions, self._libraries = file, functions, libraries
        self._saved: dict[str, list[_Value]] = {}
        self._stack, self._steps = [entry.name], 0
        self.place = f"{entry.name} ({file})"
        self.called: set[str] = set()
        self.dumps = False
        """Whether it calls pass_verify_save."""
        arguments = (each for each in ast.walk(entry.args) if isinstance(each, ast.arg))
        tensors = (each for each in arguments if not (each.annotation and ast.unparse(each.annotation) in _SCALARS))
        self._block(entry.body, {each.arg: _Value() for each in tensors})

    def saved(self, name: str) -> list[_Value]:
        """The tensors saved under a name, which may be one of a series such as loop_$i, or the series' stem."""
        if name in self._saved:
            return self._saved[name]
        patterns = {
            key: "-?[0-9]+".join(map(re.escape, Template.pattern.sub("\0", key).split("\0"))) for key in self._saved
        }
        keys = (key for key, pattern in patterns.items() if any(re.fullmatch(pattern, n) for n in (name, f"{name}_0")))
        return [value for key in keys for value in self._saved[key]]

    def is_indexed(self, name: str) -> bool:
        return name not in self._saved

    def _block(self, statements: list[ast.stmt], names: _Names) -> None:
        for statement in statements:
            self._statement(statement, names)

    def _statement(self, node: ast.stmt, names: _Names) -> None:
        if self._save(node.value if isinstance(node, ast.Expr) else node, names):
            return
        match node:
            case ast.Assign():
                self._assign(node.targets, node.value, names)
            case ast.AnnAssign(value=ast.expr() as value):
                self._assign([node.target], value, names)
            case ast.AugAssign() if root := _root(node.target):
                names[root] = self._operation(node, [names.get(root), self._value(node.value, names)])
            case ast.Return(value=ast.expr() as value):
                names["return"] = _joined(names.get("return"), self._value(value, names))
            case ast.Expr(value=ast.Call() as call):
                self._call_for_effect(call, names)
            case ast.For() | ast.While():
                before = dict(names)
                if isinstance(node, ast.For):
                    self._assign([node.target], node.iter, names)
                # Twice, so that what one iteration leaves reaches the next.
                self._block([*node.body, *node.body, *node.orelse], names)
                names |= {name: _joined(names[name], old) for name, old in before.items()}
            case ast.If():
                self._branches([node.body, node.orelse], names)
            case ast.Match():
                self._branches([[], *(case.body for case in node.cases)], names)
            case ast.With():
                self._block(node.body, names)
            case ast.Try():
                self._branches([[*node.body, *node.orelse], *(handler.body for handler in node.handlers)], names)
                self._block(node.finalbody, names)

    def _save(self, node: ast.AST, names: _Names) -> bool:
        if not (found := _checkpoint(node)):
            return False
        name, tensor = found
        match tensor:  # a copy that is taken only to be kept
            case ast.Call(func=ast.Attribute(value=original, attr="copy" | "clone"), args=[]):
                tensor = original
        value = self._value(tensor, names) or _Value()
        self._saved.setdefault(name, []).append(value)
        if isinstance(node, ast.Assign) and (root := _root(node.targets[0])):
            names[f"{root}[{name!r}]"] = value
        self.dumps |= isinstance(node, ast.Call) and ast.unparse(node.func).endswith("pass_verify_save")
        return True

    def _branches(self, branches: list[list[ast.stmt]], names: _Names) -> None:
        endings = [dict(names) for _ in branches]
        for branch, ending in zip(branches, endings, strict=True):
            self._block(branch, ending)
        names |= {name: _joined(*(each.get(name) for each in endings)) for ending in endings for name in ending}

    def _assign(self, targets: list[ast.expr], source: ast.expr, names: _Names) -> None:
        match targets, source:
            case [ast.Tuple(elts=left)], ast.Tuple(elts=right) if len(left) == len(right):
                pairs = list(zip(left, [self._value(each, names) for each in right], strict=True))
            case _:
                value = self._value(source, names)
                pairs = [(target, value) for target in targets]
        for target, value in pairs:
            self._bind(target, value, names)

    def _bind(self, target: ast.expr, value: _Value | None, names: _Names) -> None:
        if isinstance(target, ast.Name):
            names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            for each in target.elts:  # each is its own tensor: that one matches says nothing of the others
                self._bind(each, value and _Value(None, [value]), names)
        elif root := _root(target):  # a store, which may go to the wrong place
            names[root] = self._operation(target, [names.get(root), value])

    def _call_for_effect(self, call: ast.Call, names: _Names) -> None:
        """Such as out.move(x) or assemble(x, offsets, out): any tensor in it may be the one that it fills."""
        if value := self._value(call, names):
            for node in (call.func, *call.args, *(each.value for each in call.keywords)):
                if (root := _root(node)) and root in names:
                    names[root] = value

    def _value(self, node: ast.AST, names: _Names) -> _Value | None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise ValueError(t("it takes more than {:,} steps", _MOST_STEPS))
        match node:
            case ast.Name():
                return names.get(node.id)
            case ast.Attribute() if node.attr in _DESCRIPTIONS:
                return None
            case ast.Subscript() if (key := ast.unparse(node)) in names:
                return names[key]
            case ast.Call():
                return self._call(node, names)
            case ast.ListComp() | ast.GeneratorExp():
                inner = dict(names)
                for each in node.generators:
                    self._assign([each.target], each.iter, inner)
                return self._value(node.elt, inner)
        inputs = [self._value(child, names) for child in ast.iter_child_nodes(node)]
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Subscript | ast.Attribute):
            return self._operation(node, inputs)
        return _joined(*inputs)

    def _call(self, call: ast.Call, names: _Names) -> _Value | None:
        function = call.func
        name = function.id if isinstance(function, ast.Name) else None
        if name in _NO_TENSOR or (isinstance(function, ast.Attribute) and function.attr in _DESCRIPTIONS):
            return None
        given = [self._value(each, names) for each in call.args]
        named = {each.arg or "**": self._value(each.value, names) for each in call.keywords}
        unpacks = "**" in named or any(isinstance(each, ast.Starred) for each in call.args)
        if name and name in self._functions and name not in self._stack and not unpacks:
            return self._follow(self._functions[name], given, named, names)
        receiver = self._value(function.value, names) if isinstance(function, ast.Attribute) else None
        known = _root(function) in self._libraries or name == "abs" or (receiver and _root(function) != "self")
        return self._operation(call, [receiver, *given, *named.values()], opaque=not known)

    def _follow(
        self, callee: ast.FunctionDef, given: list[_Value | None], named: _Names, outer: _Names
    ) -> _Value | None:
        parameters = [each.arg for each in (*callee.args.posonlyargs, *callee.args.args)]
        names = (outer if callee.col_offset else {}) | dict(zip(parameters, given, strict=False)) | named
        names["return"] = None
        if callee.args.vararg:
            names[callee.args.vararg.arg] = _joined(*given[len(parameters) :])
        self.called.add(callee.name)
        self._stack.append(callee.name)
        self._block(callee.body, names)
        self._stack.pop()
        # One that returns nothing has worked on its arguments.
        changed = (names.get(name) for name, old in zip(parameters, given, strict=False) if names.get(name) is not old)
        return names["return"] or _joined(*changed)

    def _operation(self, node: ast.expr | ast.stmt, inputs: list[_Value | None], opaque: bool = False) -> _Value | None:
        if not (tensors := [each for each in inputs if each]):
            return None
        return _Value(Operation(self._file, node.lineno, node.col_offset, ast.unparse(node)[:200], opaque), tensors)
