import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from passgate._util.templating import cell, code, environment

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = st.text("ab1 _*`|\\<>[]()#&;-+=.~!\n", min_size=1).filter(str.strip)


def inline(source):
    return [token.children for token in MARKDOWN.parse(source) if token.type == "inline"]


@given(MARKUP)
def test_a_cell_reads_back_as_its_text_in_a_table_and_on_a_line(text):
    for source in (f"| {cell(text)} |\n|---|", cell(text)):
        [parts] = inline(source)
        assert {part.type for part in parts} == {"text"}
        assert "".join(part.content for part in parts) == " ".join(text.split())


@given(MARKUP)
def test_code_is_one_span_in_a_table(text):
    [[span]] = inline(f"| {code(text)} |\n|---|")
    assert (span.type, span.content) == ("code_inline", " ".join(text.split()))


def test_plain_names_and_numbers_are_left_alone():
    assert [cell(text) for text in ("run_on_function", -3.5, "+2%")] == ["run_on_function", "-3.5", "+2%"]


def test_a_missing_value_is_an_error():
    with pytest.raises(jinja2.UndefinedError):
        environment().from_string("{{ absent }}").render()
