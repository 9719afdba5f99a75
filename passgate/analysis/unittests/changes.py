"""Telling a test file that was only added to from one whose existing tests were altered."""

from __future__ import annotations

import ast
import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

from passgate.analysis.unittests._tree import cpp_name, without_comments

_TOKEN = re.compile(r'^[ \t]*#(?:.*\\\n)*.*|R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|\'\\?.\'|\w+|\S', re.MULTILINE)
_TEST_CALL = re.compile(r'\b(add_test|gtest_\w+_tests|set_tests_properties)\s*\(((?:"[^"]*+"|[^()"])*+)\)', re.I)
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_SWITCHES = {"pytestmark", "__test__", "__unittest_skip__", "load_tests"}
"""Names that decide whether the tests beside them run."""


def only_added_to(name: str, old: str, new: str) -> bool:
    """Whether all that the file did before, it still does. Comments and layout do not count."""
    if cpp_name(name):
        before, after = Counter(_declarations(old)), Counter(_declarations(new))
        # A new #define or #if can silence every test below it.
        directives = (each for each in after - before if each.startswith("#") and not each.startswith("#include"))
        return before <= after and not any(directives)
    if name.endswith(".py"):
        try:
            return _only_added(ast.parse(old), ast.parse(new))
        except (SyntaxError, ValueError, RecursionError):
            return False
    lines = ([line.rstrip() for line in text.splitlines() if line.strip()] for text in (old, new))
    edits = difflib.SequenceMatcher(None, next(lines), next(lines)).get_opcodes()
    return all(kind in ("equal", "insert") for kind, *_ in edits)


def inline_tests(rust: str) -> str:
    """The test modules and test functions of a Rust source file. Each ends at a brace that is indented as it is."""
    items = re.finditer(r"(?ms)^([ \t]*)#\[(?:cfg\(test\)\]\s*(?:pub )?mod \w+ *\{|test\]).*?(?:^\1\}|\Z)", rust)
    return "".join(f"{item[0]}\n" for item in items)


def is_cmake(name: str) -> bool:
    return name.rpartition("/")[2] == "CMakeLists.txt" or name.endswith(".cmake")


def declares_the_same_tests(old: str, new: str) -> bool:
    """Whether a CMake file still runs its tests as it did. A new property counts, since WILL_FAIL is one."""
    before, after = (Counter(_test_calls(text)) for text in (old, new))
    return before <= after and not any(call[0] == "set_tests_properties" for call in after - before)


def _test_calls(text: str) -> Iterator[tuple[str, ...]]:
    code = re.sub(r"#\[\[.*?(?:\]\]|\Z)|(?<!\S)#[^\n]*", "", text, flags=re.DOTALL)
    return ((name.lower(), *words.split()) for name, words in _TEST_CALL.findall(code))


def _declarations(text: str) -> Iterator[str]:
    """A C++ file's directives and top-level declarations, as their tokens. Namespaces are looked into."""
    tokens: list[str] = []
    depth = 0
    for match in _TOKEN.finditer(without_comments(text.replace("\r\n", "\n"))):
        token = match[0].strip()
        if token.startswith("#") and not depth:
            yield "".join(token.split())
        elif not depth and token == "{" and "namespace" in tokens[:2]:
            tokens = []
        elif depth or token != "}":
            tokens.append(token)
            depth += (token == "{") - (token == "}")
            if not depth and token in (";", "}"):
                yield " ".join(tokens)
                tokens = []
    if tokens:
        yield " ".join(tokens)


def _only_added(old: ast.Module | ast.ClassDef, new: ast.Module | ast.ClassDef) -> bool:
    """In Python a later definition replaces an earlier one, so an addition can undo a test."""
    unmatched = defaultdict(list)
    for node in reversed(new.body):
        unmatched[_heading(node)].append(node)
    for node in old.body:
        if not (same := unmatched[_heading(node)]):
            return False
        now = same.pop()
        if isinstance(node, ast.ClassDef) and not (isinstance(now, ast.ClassDef) and _only_added(node, now)):
            return False
    taken = _SWITCHES | {name for node in old.body for name in _bound(node) if name != "_"}
    for node in chain.from_iterable(unmatched.values()):
        if not taken.isdisjoint(_bound(node)) or any(map(_skips, _run_at_import(node))):
            return False
    return True


def _heading(node: ast.stmt) -> str:
    """A statement, less a class's body."""
    if isinstance(node, ast.ClassDef):
        return repr([node.name, *map(ast.dump, [*node.decorator_list, *node.bases, *node.keywords])])
    return ast.dump(node)


def _run_at_import(node: ast.AST) -> Iterator[ast.AST]:
    """A statement's parts, less those that have a scope of their own."""
    todo = [node]
    while todo:
        yield (node := todo.pop())
        if not isinstance(node, _DEFINITIONS | ast.Lambda | ast.comprehension):
            todo += ast.iter_child_nodes(node)


def _bound(statement: ast.stmt) -> Iterator[str]:
    """The names that it gives a value, deletes, or sets a part of."""
    for node in _run_at_import(statement):
        if isinstance(node, _DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            while isinstance(node, ast.Attribute | ast.Subscript):
                node = node.value
            yield ast.unparse(node)


def _skips(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("skip", "SkipTest"))
