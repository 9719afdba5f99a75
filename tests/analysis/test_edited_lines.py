import pytest

from passgate.analysis.edited_lines import edited_lines

OLD = 'int f(int x) {\n    a(x);\n    b(x);\n    c(x);\n    d(x);\n    return g("a b"); // why\n}\n'


@pytest.mark.parametrize(
    "new",
    [
        OLD.replace("why", "another reason"),
        OLD.replace("    a(x);", "/* two\nlines */\ta( x ) ;"),
        OLD.replace("\n", "\r\n"),
        OLD.replace("    b(x);\n", ""),
        OLD + "struct S : Base {\n    S() = default;\n};\n",
    ],
)
def test_no_code_is_new(new):
    assert edited_lines({"f.cpp": (OLD, new)}) == {}


@pytest.mark.parametrize(
    ("new", "lines"),
    [
        (OLD.replace('"a b"', '"a b "'), {6}),
        (OLD.replace('"a b"', '"a b//"'), {6}),
        (OLD.replace("    b(x);", "if (x) {\n        b(x);\n} else {\n h();\n}"), {3, 6}),
        (OLD.replace("    a(x);\n", "").replace("d(x);", "d(x);\na(x);"), {5}),
    ],
)
def test_new_code_is_found(new, lines):
    assert edited_lines({"f.cpp": (OLD, new)})["f.cpp"].lines == lines


def test_a_block_that_moves_to_another_file_is_told_apart():
    block = "    a(x);\n    b(x);\n    c(x);\n    d(x);\n"
    edits = edited_lines({"f.cpp": (OLD, OLD.replace(block, "h(x);\n")), "h.cpp": ("", f"void h(int x) {{\n{block}}}")})
    assert (edits["f.cpp"].lines, edits["h.cpp"].lines, edits["h.cpp"].moved) == ({2}, {1}, [[2, 3, 4, 5]])


def test_a_macro_s_body_is_told_apart():
    old = "#define M(x) \\\n  f(x)\nint y = 1;\n"
    assert edited_lines({"m.h": (old, old.replace("f(", "g(").replace("1", "2"))})["m.h"].macros == [2]


def test_in_a_script_indentation_counts_and_comments_do_not():
    old = "if a:\n    b()\nc(4 // 2)\n"
    assert edited_lines({"s.py": (old, "# why\n" + old.replace("b()", "b()  # so"))}) == {}
    assert edited_lines({"s.py": (old, old.replace("c(", "    c("))})["s.py"].lines == {3}
    assert edited_lines({"s.py": (old, old.replace("2", "3"))})["s.py"].lines == {3}
