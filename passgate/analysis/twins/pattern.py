"""From a pattern as people write it to a search that finds what they mean."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, cast

from ast_grep_py import Config, SgNode, SgRoot

from passgate.analysis.twins import cuda, syntax
from passgate.analysis.twins.languages import C_LIKE, WITH_CALLERS
from passgate.errors import Inconclusive
from passgate.language import phrase, t

Rule = dict[str, Any]

_NOT_WHOLE = phrase("it is not one whole expression, statement or definition")
_VARIABLE = re.compile(r"\$\$\$[A-Z_0-9]*|\$\$?[A-Z_][A-Z_0-9]*")
_WORD = re.compile(r"[A-Za-z_][A-Za-z_0-9]+|[^\x00-\x7f]+|<<<|[<>=!]=|\*\*|[/%@^]")
_ANY = r"\$[$A-Z_0-9]+"
_PYTHON_DEFINITION = re.compile(rf"(?:async )?def (\w+) ?(?:\(.*\))? ?(?:->[^:]+)?(?:: ?(?:{_ANY})?)?")
_C_DEFINITION = re.compile(
    rf"(?!(?:return|throw|new|delete|else|if|for|while|switch|catch)\b)(?P<type>[\w$][\w$:<>, ]*?[\w>][*& ]+)??"
    rf"(?P<name>(?:\w+::)*(?:operator\(\)|\w+)) ?\([^()]*\)(?: const)? ?(?P<body>\{{ ?{_ANY} ?\}})?"
)
# What may stand before and after a pattern to make a whole file of it. C reads a bare `f(x)` as a type.
_C_CONTEXTS = (("void _() { return ", "; }"), ("void _() { ", " }"), ("void _() { ", "; }"), ("", ""))
_PYTHON_CONTEXTS = (("", ""), ("_(", ")"), ('f"', '"'), ("try: pass\n", ""))


@dataclass(frozen=True)
class Search:
    find: Callable[[SgNode], list[SgNode]]
    words: tuple[str, ...]
    """A file that lacks one of them has no match."""


def compile_pattern(pattern: str, language: str) -> Search:
    """Raises Inconclusive if it is not code of that language."""
    pattern = (cuda.as_cpp(pattern) if language in C_LIKE else pattern).replace("\r\n", "\n").strip()
    if not _VARIABLE.sub("", pattern).strip():
        raise Inconclusive(t("it holds no code"))
    if language == "go" and (node := _parse("func _() { _ = ", pattern, " }", language)):
        # Alone, `fmt.Println($A)` is read as a conversion.
        inside = _in_context(f"func _() {{ _ = {pattern} }}", node, language)
        return _search({"any": [inside, {"pattern": pattern}]}, language, pattern)
    if language not in WITH_CALLERS:
        return _search({"pattern": pattern}, language, pattern)
    if name := _defined(" ".join(pattern.split()), language):
        return _definitions(name)
    pattern = _with_body(pattern, language)
    readings: list[Rule] = []
    for before, after in _C_CONTEXTS if language in C_LIKE else _PYTHON_CONTEXTS:
        node = _parse(before, pattern, after, language)
        if not node or node.kind() == "string_content":
            continue
        if search := _calls_like(node, language):
            return search
        readings.append(_in_context(before + pattern + after, node, language))
        if node.kind().endswith("_statement"):  # alone, `if ($A) $B` takes any statement for $B
            readings.append({"pattern": pattern})
        if node.kind() not in ("assignment", "set"):  # `a=1` may be an argument, and `{a}` part of an f-string
            break
    if not readings:
        raise Inconclusive(t(_NOT_WHOLE))
    return _search({"any": readings}, language, pattern)


def callers(names: Collection[str], language: str) -> Callable[[SgNode], list[SgNode]]:
    """Finds the calls and launches of functions with these names, and where objects of such classes are made."""
    kinds = [syntax.CALL[language], *(("new_expression", "declaration") if language == "cpp" else ())]

    def find(root: SgNode) -> list[SgNode]:
        wanted = {*names, *(_aliases(root, names) if language == "python" else ())}
        mention = {"regex": rf"\b({'|'.join(wanted)})\b"}
        nodes = _find_all(root, {"all": [{"any": [{"kind": kind} for kind in kinds]}, mention]})
        return [node for node in nodes if wanted.intersection(_called(node)[-1:])]

    return find


def _called(node: SgNode) -> list[str]:
    if node.kind() == "declaration" and not any(outer.kind() == "compound_statement" for outer in node.ancestors()):
        return []
    return [] if syntax.is_launch(node) else syntax.name_parts(node.field("function") or node.field("type"))


def _aliases(root: SgNode, names: Collection[str]) -> list[str]:
    pairs = (node.text().split() for node in root.find_all(kind="aliased_import"))
    return [words[-1] for words in pairs if words[0] in names]


def _find_all(root: SgNode, rule: Rule) -> list[SgNode]:
    return root.find_all(cast(Config, {"rule": rule}))


def _search(rule: Rule, language: str, literal: str) -> Search:
    try:
        _find_all(SgRoot("", language).root(), rule)
    except RuntimeError as error:
        raise Inconclusive(t(_NOT_WHOLE)) from error
    words = set(_WORD.findall(_VARIABLE.sub(" ", literal)))
    return Search(lambda root: _find_all(root, rule), tuple(sorted(words)))


def _in_context(context: str, node: SgNode, language: str) -> Rule:
    """To ast-grep, Python's 'a' and "a" differ, so it is given both."""
    swapped = context.translate({ord('"'): "'", ord("'"): '"'}) if language == "python" else context
    return {"any": [{"pattern": {"context": text, "selector": node.kind()}} for text in {context, swapped}]}


def _with_body(pattern: str, language: str) -> str:
    """A header such as `if (n > 0)` stands for its whole statement."""
    if language == "python":
        return f"{pattern} $$$" if pattern.endswith(":") else pattern
    is_header = re.match(r"(if|for|while)\b", pattern) and _parse("void _() { ", f"{pattern} {{}}", " }", language)
    return f"{pattern} $_" if is_header and pattern.endswith(")") else pattern


def _parse(before: str, pattern: str, after: str, language: str) -> SgNode | None:
    """The node that the pattern makes there, if all parses. In it, each `$` has become a `µ`."""
    plain = _VARIABLE.sub(lambda found: found[0].replace("$", "µ"), pattern)
    as_statements = re.sub(r"([{;]\s*µ[µA-Z_0-9]+)(?=\s*\}|\s+\w)|(\)\s*µ[µA-Z_0-9]+$)", r"\g<0>;", plain)
    as_clauses = re.sub(r"(for\s*\(\s*µµµ\w*)\s*\)", r"\1;;)", as_statements)
    for text in dict.fromkeys([plain, as_clauses] if language in C_LIKE else [plain]):
        root = SgRoot(before + text + after, language).root()
        found, todo, sound = None, root.children(), True
        while todo:
            node = todo.pop()
            sound &= node.kind() != "ERROR" and (node.text() != "" or not node.is_leaf())
            if node.is_named() and node.text() in (text, f"{text};") and node.range().start.index == len(before):
                found = node
            todo += node.children()
        if sound and found and found.kind() not in ("block", "compound_statement"):
            return found
    return None


def _defined(pattern: str, language: str) -> list[str]:
    """The function's name, if the pattern is a definition with any body."""
    if language == "python":
        found = _PYTHON_DEFINITION.fullmatch(pattern)
        return [found[1]] if found else []
    found = _C_DEFINITION.fullmatch(pattern)
    if not found or not (found["body"] or (found["type"] and not re.match(r"\S+ [*&]+ ", pattern))):
        return []
    return found["name"].split("::")


def _definitions(name: list[str]) -> Search:
    """By name alone: ast-grep would miss one for its return annotation, its `static` or its template."""

    def is_it(node: SgNode) -> bool:
        parts = re.split(r"::|\.", syntax.function_around(node).name)
        return syntax.is_function(node) and all(a == b for a, b in zip(parts[::-1], name[::-1], strict=False))

    def find(root: SgNode) -> list[SgNode]:
        return list(filter(is_it, root.find_all(kind="function_definition")))

    return Search(find, (name[-1].removesuffix("()"),))


def _calls_like(node: SgNode, language: str) -> Search | None:
    """For a call of a named function: its calls with such arguments, however the name is qualified or instantiated."""
    statement = node.kind() == "expression_statement"
    call = node.named_children()[0] if statement and node.named_children() else node
    callee, arguments = call.field("function"), call.field("arguments")
    if call.kind() != syntax.CALL[language] or not callee or not arguments:
        return None
    name = syntax.name_parts(callee)
    launch = callee.field("arguments") if syntax.is_launch(callee) else None
    spelled = (callee.field("function") if launch else None) or callee
    types = spelled.find_all(kind="template_argument_list") if language == "cpp" else []
    if not all(part and "µ" not in part for part in name) or len(types) > 1:
        return None

    def like(part: SgNode, template: str) -> Rule:
        return _in_context(template.format(part.text().replace("µ", "$")), part, language)

    wrapper = "_{}" if language == "python" else "void _() {{ return _{}; }}"
    rules: list[Rule] = [{"kind": call.kind()}, {"regex": name[-1]}]
    if not re.fullmatch(r"\(\s*µµµ\w*\s*\)", arguments.text()):
        rules.append({"has": {"field": "arguments", **like(arguments, wrapper)}})
    if launch:
        rules.append({"has": {"field": "function", "has": {"field": "arguments", **like(launch, wrapper)}}})
    if types:
        instance = like(types[0], "void _() {{ return _{}(); }}")
        rules.append({"has": {"field": "function", "has": {"stopBy": "end", **instance}}})
    if statement:  # with its `;`, the pattern asks for calls whose result is dropped
        rules.append({"inside": {"kind": "expression_statement"}})
    literal = " ".join([name[-1], *(part.text() for part in filter(None, [arguments, launch, *types]))])
    search = _search({"all": rules}, language, literal.replace("µ", "$"))
    # Inside its namespace, a function is called without it.
    shortest = 1 if "::" in spelled.text() else len(name)

    def is_it(found: SgNode) -> bool:
        parts = _called(found)
        return len(parts) >= shortest and all(a == b for a, b in zip(parts[::-1], name[::-1], strict=False))

    return Search(lambda root: list(filter(is_it, search.find(root))), search.words)
