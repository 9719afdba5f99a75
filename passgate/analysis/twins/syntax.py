"""What a syntax tree says about a node: the function around it, what it calls, the checks before it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from passgate.analysis.twins.cuda import LAUNCH_MARK

CALL = {"python": "call", "c": "call_expression", "cpp": "call_expression"}

_FUNCTION = re.compile(r"(function|method|constructor)_(definition|declaration|item)|method")
_CLASSES = ("class_definition", "class_specifier", "struct_specifier")
_BLOCKS = ("block", "compound_statement", "case_statement")
_EXITS = ("return_statement", "raise_statement", "throw_statement", "continue_statement", "break_statement")
_ASSERTION = re.compile(r"assert\b|\w*(ENFORCE|CHECK|ASSERT)\w*\s*\(")
_THROW = re.compile(r"\w*THROW\w*\s*\(|goto\b")


@dataclass(frozen=True)
class Function:
    name: str
    """With its class, as people would write it."""
    called_as: str = ""
    """The word in a call of it: the class's name for a constructor or functor. Empty if calls do not name it."""
    private: bool = False
    """Only its own file can call it."""


def tokens(node: SgNode) -> tuple[str, ...]:
    """Its text, less all that a formatter or a comment would change."""
    found, todo = [], [node]
    while todo:
        node = todo.pop()
        if "comment" in node.kind() or node.kind() == ",":
            continue
        if node.is_leaf() or node.kind() == "string_content":
            is_quote = node.kind() in ("string_start", "string_end")
            found.append(node.text().replace("'", '"') if is_quote else node.text())
        else:
            todo += reversed(node.children())
    return tuple(found)


def name_parts(node: SgNode | None) -> list[str]:
    """`a::b<T>::f<U>` gives a, b and f. What is not a name gives an empty part."""
    parts: list[str] = []
    while node:
        last = node.field("name") or node.field("field") or node.field("attribute")
        if node.kind() == "dependent_name":
            node = node.named_children()[-1]
        elif is_launch(node):
            node = node.field("function")
        elif last:
            parts += name_parts(node.field("scope") or node.field("argument") or node.field("object"))
            node = last
        else:
            is_name = node.kind().endswith(("identifier", "_name"))
            return [*parts, "".join(node.text().split()) if is_name else ""]
    return parts


def is_launch(node: SgNode) -> bool:
    """Whether it is the `k<<<…>>>` of a launch."""
    arguments = node.field("arguments") if node.kind() == "call_expression" else None
    first = arguments.child(1) if arguments else None
    return first is not None and first.text() == LAUNCH_MARK


def is_function(node: SgNode) -> bool:
    parent = node.parent()
    # In a body, `CUDA_KERNEL_LOOP(i, n) { … }` parses as a definition too.
    in_body = parent is not None and parent.kind() == "compound_statement" and not node.field("type")
    return _FUNCTION.fullmatch(node.kind()) is not None and node.is_named() and not in_body


def function_around(node: SgNode) -> Function:
    """The innermost named function that is or holds the node."""
    chain = [node, *node.ancestors()]
    at = next((index for index, outer in enumerate(chain) if is_function(outer)), None)
    if at is None:
        return Function("")
    function, outers = chain[at], chain[at + 1 :]
    owner = next((outer for outer in outers if outer.kind() in _CLASSES or is_function(outer)), None)
    classes = name_parts(owner.field("name"))[-1:] if owner and owner.kind() in _CLASSES else []
    if name := function.field("name"):
        word = name.text()
        if word.startswith("__") and word.endswith("__"):
            word = classes[0] if classes and word in ("__init__", "__new__", "__call__", "__post_init__") else ""
        return Function(".".join([*classes, name.text()]), word, private=owner is not None and not classes)
    return _c_function(function, classes)


def _c_function(function: SgNode, classes: list[str]) -> Function:
    outer = function.field("declarator")
    declarator = outer.find(kind="function_declarator") if outer else None
    if not declarator:
        return Function("")
    parts = [*classes, *name_parts(declarator.field("declarator"))]
    if len(parts) == 1 and not function.field("type"):  # TEST(Suite, Case) { … }
        return Function(" ".join(declarator.text().split())[:80])
    word = parts[-2] if parts[-1] == "operator()" and len(parts) > 1 else parts[-1]
    static = len(parts) == 1 and any(child.text() == "static" for child in function.children())
    return Function("::".join(parts), word if word.isidentifier() else "", static)


def wrapping(node: SgNode) -> int:
    """How many expressions of its statement lie around it."""
    depth = 0
    for outer in node.ancestors():
        if outer.kind().endswith(("statement", "block", "declaration", "definition")):
            break
        depth += outer.kind() not in ("parenthesized_expression", "assignment", "init_declarator")
    return depth


def guards(node: SgNode) -> frozenset[tuple[str, ...]]:
    """The conditions in its function that decide whether it is reached, and that test something which it uses."""
    used = _variables(node)
    return frozenset(
        tokens(check)
        for check in _checks(node)
        if any(name == mine or name.startswith(f"{mine}.") for name in _variables(check) for mine in used)
    )


def _checks(node: SgNode) -> Iterator[SgNode]:
    for outer in node.ancestors():
        if is_function(node):
            return
        if outer.kind() in ("if_statement", "elif_clause") and (condition := outer.field("condition")):
            yield condition
        for earlier in node.prev_all() if outer.kind() in _BLOCKS else ():
            if earlier.kind() == "if_statement" and _leaves(earlier.field("consequence")):
                yield earlier.field("condition") or earlier
            elif earlier.kind().endswith("_statement") and _ASSERTION.match(earlier.text()):
                yield earlier
        node = outer


def _leaves(body: SgNode | None) -> bool:
    statements = [body, *body.named_children()] if body else []
    return any(statement.kind() in _EXITS or _THROW.match(statement.text()) for statement in statements)


def _variables(node: SgNode) -> set[str]:
    """Such as `n` and `x.size`. Functions' names and the words in strings are not among them."""
    found, todo = set(), [node]
    while todo:
        node = todo.pop()
        if node.kind() in ("identifier", "attribute", "field_expression") and all(parts := name_parts(node)):
            found.add(".".join(parts))
        elif node.kind() == "parameter_declaration" and node.text().isidentifier():
            found.add(node.text())  # `Range each(ctx, n);` parses as a function's declaration
        elif node.kind() in CALL.values() and (callee := node.field("function")):
            owner = callee if is_launch(callee) else callee.field("object") or callee.field("argument")
            todo += filter(None, [owner, node.field("arguments")])
        else:
            todo += node.named_children()
    return found - {"self", "cls"}
