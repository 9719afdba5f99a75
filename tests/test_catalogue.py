"""`python -m tests.support.messages` lists what these tests miss."""

import ast
import re

from passgate.language import catalogue
from tests.support.messages import FOLDERS, ROOT, found_in, placeholders


def messages():
    return [each for each in found_in(*FOLDERS) if each.kind != "unmarked"]


def test_every_message_has_a_translation():
    assert [each for each in messages() if not catalogue().get(each.text)] == []


def test_a_translation_has_the_placeholders_of_its_message():
    other = [
        each
        for each in messages()
        if placeholders(each.text, each.kind) != placeholders(catalogue().get(each.text, each.text), each.kind)
    ]
    assert other == []


def test_the_catalogue_holds_nothing_that_is_never_said():
    assert set(catalogue()) - {each.text for each in messages()} == set()


def test_no_english_sentence_is_left_unmarked():
    assert [each for each in found_in(*FOLDERS) if each.kind == "unmarked"] == []


def test_no_message_is_translated_as_its_module_is_imported():
    functions = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

    def early(node):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("t", "translated"):
            yield node.lineno
        for child in ast.iter_child_nodes(node.args if isinstance(node, functions) else node):
            yield from early(child)

    sources = {file: file.read_text() for folder in ("passgate", "tasks") for file in (ROOT / folder).rglob("*.py")}
    marked = {file: text for file, text in sources.items() if re.search(r"\b(t|translated)\(", text)}
    assert [(file, line) for file, text in marked.items() for line in early(ast.parse(text))] == []
