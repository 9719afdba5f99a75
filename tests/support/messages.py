"""Finds passgate's messages in its source, templates and data, and the English that is not marked as one.

`python -m tests.support.messages [PATH...]` lists what the catalogue lacks, and what is unmarked.
"""

import ast
import json
import re
import string
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2
import yaml
from jinja2 import nodes

from passgate.language import catalogue

ROOT = Path(__file__).parents[2]
FOLDERS = ("passgate", "tasks", "templates", "flows", "config")

# The keys of flows and data files whose values are shown to a person.
_SHOWN = {
    "description",
    "title",
    "why",
    "message",
    "fix",
    "met",
    "unmet",
    "help",
    "cause",
    "remedy",
    "what",
    "do",
    "say",
}
_MARKERS = {"t", "phrase"}
# The texts that these are given are compared with, or stand only in the English references.
_NOT_SHOWN = {"compile", "search", "match", "fullmatch", "findall", "finditer", "startswith", "endswith"}
_NOT_SHOWN |= {"Fact", "Param", "fields_of"}
_EXEMPT = "# not a message"
_PROSE = re.compile(r"(?<![\w/.$=-])[A-Za-z]{2,},? (?:a )?[a-z]{2,}(?![\w/=-])")
_NO_PROSE = re.compile(r"`[^`]*`|<[^>]*>|<[^>]*$|^[^<]*>|^passgate[\w {}-]*$")


@dataclass(frozen=True)
class Found:
    path: str
    line: int
    text: str
    kind: str
    """`format` for a pattern of `t`, `plain` for text from a file, or `unmarked`."""


def _is_prose(text):
    return bool(_PROSE.search(_NO_PROSE.sub("", text)))


def _in_python(path, source):
    lines = source.splitlines()
    if _EXEMPT in "".join(lines[:1]):
        return
    tree = ast.parse(source)
    if re.search(r"cli/(commands|runbook)/[a-z]", path):
        yield Found(path, 1, ast.get_docstring(tree), "plain")

    def walk(node, shown):
        if isinstance(node, ast.Assert) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            return
        if isinstance(node, ast.stmt | ast.expr) and _EXEMPT in lines[node.lineno - 1]:
            shown = False
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call):
            called = ast.unparse(node.func).split(".")
            if called[-1] in _MARKERS and isinstance(first := node.args[0], ast.Constant):
                yield Found(path, first.lineno, first.value, "format")
                children.remove(first)
            given = {each.arg: each.value for each in node.keywords}
            if called[-1] == "Param" and "required" in given:  # a flow that leaves it out is told what it is
                helps = (each for each in (*node.args[2:3], given.get("help")) if isinstance(each, ast.Constant))
                yield from (Found(path, each.lineno, each.value, "plain") for each in helps)
            shown &= _NOT_SHOWN.isdisjoint(called)
        if shown and isinstance(node, ast.Constant) and isinstance(node.value, str) and _is_prose(node.value):
            is_pattern = lines[node.lineno - 1].encode()[node.col_offset :].startswith((b"r", b"fr"))
            yield from [] if is_pattern else [Found(path, node.lineno, node.value, "unmarked")]
        for child in children:
            yield from walk(child, shown and not isinstance(node, ast.Compare))

    yield from walk(tree, True)


def _in_template(path, source):
    def walk(node):
        children = list(node.iter_child_nodes())
        is_marked = isinstance(node, nodes.Call) and getattr(node.node, "name", "") == "t" and node.args
        if is_marked and isinstance(first := node.args[0], nodes.Const):
            yield Found(path, first.lineno, first.value, "format")
            children.remove(first)
        text = node.data if isinstance(node, nodes.TemplateData) else getattr(node, "value", None)
        if isinstance(text, str) and _is_prose(text) and ".js." not in path and not isinstance(node, nodes.Keyword):
            yield Found(path, node.lineno, text, "unmarked")
        for child in children if not isinstance(node, nodes.Compare) else ():
            yield from walk(child)

    yield from walk(jinja2.Environment().parse(source))


def _in_data(path, source):
    def walk(value, key):
        if isinstance(value, str) and key in _SHOWN and re.search("[A-Za-z]", re.sub(r"\{\{.*?\}\}", "", value)):
            yield Found(path, 1, value, "plain")
        elif isinstance(value, dict):
            for name, item in value.items():
                yield from walk(item, name)
        elif isinstance(value, list):
            for item in value:
                yield from walk(item, key)

    yield from walk(yaml.load(source, yaml.CSafeLoader), None)


_READERS = {".py": _in_python, ".j2": _in_template, ".yaml": _in_data}


@cache
def found_in(*names):
    files = [file for name in names for file in [ROOT / name, *(ROOT / name).rglob("*")] if file.suffix in _READERS]
    return [
        each for file in sorted(files) for each in _READERS[file.suffix](str(file.relative_to(ROOT)), file.read_text())
    ]


def placeholders(text, kind):
    """What a message and its translation must share. Only English has plurals, so `|` in a format is left out."""
    if kind == "plain":
        return set(re.findall(r"\b(?:facts|params|steps)(?:\.\w+)+", " ".join(re.findall(r"\{[{%].*?[%}]\}", text))))
    fields = [(name, spec) for _, name, spec, _ in string.Formatter().parse(text) if name is not None]
    numbered = [(name or str(index), spec) for index, (name, spec) in enumerate(fields)]
    return {(name, "," if "|" in spec else spec) for name, spec in numbered if "#" in spec or "|" not in spec}


if __name__ == "__main__":
    everything = found_in(*sys.argv[1:] or FOLDERS)
    for each in everything:
        if each.kind == "unmarked":
            print(f"{each.path}:{each.line}: not marked: {each.text[:100]!r}")
        elif each.text in catalogue() and placeholders(each.text, each.kind) != placeholders(
            catalogue()[each.text], each.kind
        ):
            print(f"{each.path}:{each.line}: other placeholders in Chinese: {each.text!r}")
    lacking = {each.text: "" for each in everything if each.kind != "unmarked" and each.text not in catalogue()}
    print(json.dumps(lacking, ensure_ascii=False, indent=0))
