import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from passgate._util.templating import cell
from passgate.language import speaking
from passgate.reports import comment
from passgate.reports.comment import MOST_CHARACTERS, as_comment
from passgate.reports.quoting import quote

rendered = MarkdownIt("commonmark").enable("table").render


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask @ann, see #12 and GH-3.", "Ask <code>@ann</code>, see <code>#12</code> and <code>GH-3</code>."),
        ("## 找@org/team\\#4", "## 找<code>@org/team#4</code>"),
        ("@a@b <c @d>", "<code>@a@b</code> <c <code>@d</code>>"),
        ("| a |\n|---|\n| @b `@c` |", "| a |\n|---|\n| <code>@b</code> `@c` |"),
        ("<summary>frame #0</summary>", "<summary>frame <code>#0</code></summary>"),
        ("> - one\n>   two\n> - 三\n>   四  \n>   five", "> - one two\n> - 三四<br>five"),
        ("<!-- check: x -->\nTitle\r\n===", "Title\n==="),
        ("    @a #1", "```\n@a #1\n```"),
    ],
)
def test_what_a_comment_would_misread(text, expected):
    assert as_comment(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a@b.test, `@x #1`, ``a ` @x``, &#35; and https://a.test/@x#1",
        "[docs](https://a.test/x#1) and \\[not](a link)",
        "> ```\n> @a\n> #1\n> ```",
        "[a]\n\n[a]: https://a.test",
    ],
)
def test_what_reads_well_already_is_left_alone(text):
    assert as_comment(text) == text


@given(st.lists(st.sampled_from(["@a", "#1", "`", "``", "\\", " ", "\n", "|", "*", "&", ";", "<", ">", "[", "](x)"])))
def test_no_reference_in_a_users_text_stays_outside_code(pieces):
    text = "".join(pieces)
    html = rendered(as_comment(f"{quote(text)}\n\n| a |\n|---|\n| {cell(text)} |"))
    assert not re.search(r"(?<!\w)@a|#1\b", re.sub(r"(?s)<code.*?</code>", " ", html))


def test_relative_links_become_names_or_addresses():
    text = "![Trend](trend.svg) and [a.log:1](logs/a.log#L1)"
    assert as_comment(text).startswith("\\[Picture: Trend\\] and a.log:1\n\n*Pictures and linked files are not")
    with speaking("zh"):
        assert as_comment(text).startswith("\\[图：Trend")
    based = "![Trend](https://a.test/r/trend.svg) and [a.log:1](https://a.test/r/logs/a.log#L1)"
    assert as_comment(text, base_url="https://a.test/r") == based


def test_long_code_is_folded_and_is_the_first_to_go():
    small, huge = ("```diff\n" + "+line\n" * count + "```" for count in (20, 20_000))
    made = as_comment(f"# Head\n\n{huge}\n\n{small}\n\nThe end.")
    assert "20000 lines are left out" in made and "<summary>diff, 20 lines</summary>" in made
    assert made.endswith("The end.")


def test_a_long_table_keeps_its_first_rows():
    made = as_comment("![a](a.svg)\n\n<details><summary>Rows</summary>\n\n| n |\n|---|\n" + "| 行 |\n" * 12_000)
    assert MOST_CHARACTERS - 20 < len(made) < MOST_CHARACTERS
    assert "| 行 |\n\n</details>\n\n*The report is cut here" in made


@given(st.lists(st.sampled_from(["word " * 30, "<details>", "</details>", "- a\n" * 40, "```\n" + "x\n" * 40 + "```"])))
def test_a_comment_always_fits(blocks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(comment, "MOST_CHARACTERS", 400)
        assert len(as_comment("\n\n".join(blocks))) < 400


def test_the_command(project):
    project.start("name: one\nsteps:\n  - {id: only, title: Ask @ann, run: 'true'}\n", code=0)
    assert re.fullmatch(r"(?s)```\nRun 1-one.*Ask @ann\n```\n", project("report", "--comment", code=0).out)
    assert "--comment" in project("report", "--base-url", "https://a.test", code=2).err
    assert "address" in project("report", "--comment", "--base-url", "a b)", code=2).err


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_lead_has_twenty_lines_at_most_and_the_rest_is_folded(language):
    points = [{"label": "Cause", "text": "@ann\n\n</details> [x](y) `a|b`"}] * 30
    with speaking(language):
        lead = comment.lead_of({"title": "T", "points": points, "reproducible": True}, ["Mind it."] * 30, "a b.zip")
        top, _, rest = as_comment("| n |\n|---|\n" + "| 行 |\n" * 12_000, lead=lead).partition("\n\n<details>")
    assert len(top.split("\n")) + 1 == 20 and top.endswith("passgate reproduce 'a b.zip'\n```")
    assert "Mind it." in top and "29" in top and "<code>@ann</code>" in top and "</details>" not in rendered(top)
    assert rest.endswith("</details>") and len(top + rest) < MOST_CHARACTERS
