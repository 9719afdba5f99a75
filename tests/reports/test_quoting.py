from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from passgate.reports.quoting import fenced, first_line, quote

PARSER = MarkdownIt("commonmark").enable("table")
PIECES = [
    *["\n", "\n\n", "\r", " ", "    ", "x", "`", "```", "~~~", "\\", "|", "*", "**", "- ", "1. ", "> ", "## ", "---"],
    *["===", "<b>", "<!--", "![a](b)", "[a](b)", "[a]: b", "<a@b.c>", "&lt;b&gt;", "\n|a|b|\n|-|-|\n"],
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_note_escapes_its_quotation_or_brings_markup(note):
    tree = SyntaxTreeNode(PARSER.parse(f"{quote(note, '**Label:**')}\n\nafter"))
    assert [node.type for node in tree.children] == ["blockquote", "paragraph"]
    assert not {node.type for node in tree.walk()} & {"heading", "html_block", "html_inline", "image", "link"}


def test_ordinary_formatting_survives():
    note = "Use `a|b<c>` in **hot_loop**,\nnot map<int>.\n\n1. one\n2. two\n\n```cpp\nf();\n```"
    assert PARSER.render(quote(note)) == f"<blockquote>\n{PARSER.render(note)}</blockquote>\n".replace(
        ",\nnot map<int>", ", not map&lt;int&gt;"
    )


def test_wrapped_chinese_gains_no_spaces():
    assert quote("预先建立\n索引") == "> 预先建立索引"


def test_a_fence_cannot_be_closed_from_inside():
    [token] = PARSER.parse(fenced(" ```\n ````\n## x", "diff"))
    assert token.content == " ```\n ````\n## x\n"


def test_the_first_line_is_plain():
    assert first_line("- **Cache** of\n`sizes`.\n- more") == "Cache of sizes"
    assert first_line("") == ""


def test_a_long_first_line_is_cut_after_a_sentence_or_a_word():
    assert first_line("It copies the map. Every block does so.", 30) == "It copies the map"
    assert first_line("It copies the whole map in EliminateRedundancies", 30) == "It copies the whole map in…"
    assert first_line("每个基本块都会拷贝整张表。因此耗时是平方级的", 16) == "每个基本块都会拷贝整张表"
    assert first_line("拷" * 40, 10) == "拷" * 9 + "…"


def test_endless_emphasis_is_quoted_as_it_is():
    note = "*" * 5000 + "x" + "*" * 5000
    assert quote(note) == f"> ```\n> {note}\n> ```"
