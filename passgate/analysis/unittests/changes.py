"""Telling a test file that was only added to from one whose existing tests were altered."""

from __future__ import annotations

import ast
import difflib
import re
from collections import Counter
from collections.abc import Iterator

from passgate.analysis.unittests._tree import cpp_name, without_comments

_TOKEN = re.compile(r'^[ \t]*#(?:.*\\\n)*.*|R"(\w*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|\'\\?.\'|\w+|\S', re.MULTILINE)


def only_added_to(name: str, old: str, new: str) -> bool:
    """Whether all that the file did before, it still does. Comments and layout do not count."""
    if cpp_name(name):
        before, after = Counter(_declarations(old)), Counter(_declarations(new))
        # A new #define or #if can silence every test below it.
        directives = (each for each in after - before if each.startswith("#") and not each.startswith("#include"))
        return before <= after and not any(directives)
    if name.endswith(".py"):
        try:
            before, after = Counter(_statements(ast.parse(old))), Counter(_statements(ast.parse(new)))
        except (SyntaxError, ValueError):
            return False
        return before <= after
    lines = ([line.rstrip() for line in text.splitlines() if line.strip()] for text in (old, new))
    edits = difflib.SequenceMatcher(None, next(lines), next(lines)).get_opcodes()
    return all(kind in ("equal", "insert") for kind, *_ in edits)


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


def _statements(scope: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[str]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _statements(node, prefix + node.name + "".join(map(ast.dump, node.decorator_list)))
        else:
            yield prefix + ast.dump(node)
