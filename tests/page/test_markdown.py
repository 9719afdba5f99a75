import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import Markup

from passgate.analysis.profile.flamegraph import flamegraph
from passgate.analysis.profile.model import Profile
from passgate.page.markdown import to_html
from passgate.page.pictures import flame_graph
from tests.page.pages import Page

PIECES = [
    *("<script>x()</script>", "<img src=x onerror=x()>", "<details>", "</details>", "<summary>", "</summary>", "<b>"),
    *("<details ontoggle=x()>", "<code>", "</code>", "<!--", "-->", "&lt;i&gt;", "[a](javascript:x())", "[a](b.log)"),
    *("![a](b.svg)", "<a@b.test>", "\n", "\n\n", "> ", "- ", "7. ", "```", "diff", "`", "*", "|a|\n|-:|\n", '"', "# "),
]
TAGS = "p h1 h2 ul ol li blockquote pre code span em strong a small br hr div table thead tbody tr th td b"


def html(text):
    return to_html(text, lambda path, alt: Markup("[{}]").format(path), {"b.log": "file-1"}.get)


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_markdown_makes_a_tag_that_runs_or_fetches_or_closes_one_of_the_pages(text):
    made = html(text)
    for tag, attributes in Page(made).tags:
        assert tag in [*TAGS.split(), "details", "summary"]
        assert attributes.keys() <= {"class", "start", "href"} and attributes.get("href", "#")[0] == "#"
    depth = 0
    for closing in re.findall("<(/?)details", made):
        depth += -1 if closing else 1
        assert depth >= 0
    assert depth == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[log](b.log)", '<p><a href="#file-1">log</a></p>'),
        ("[docs](https://a.test/x)", "<p>docs <small>(https://a.test/x)</small></p>"),
        ("[![a](c%20d.svg)](c%20d.svg)", "<p>[c d.svg]</p>"),
        ("<!-- check: x -->\nvector<int>", "<p>vector&lt;int&gt;</p>"),
        ("<details><summary>a &amp; b</summary>", "<details><summary>a &amp; b</summary></details>"),
    ],
)
def test_what_markdown_becomes(text, expected):
    assert html(text) == expected


@pytest.fixture(scope="module")
def svg():
    return flamegraph(Profile({("main", "f<int>"): 1, ("main", "g"): 3}), "t")


def test_a_flame_graph_keeps_only_shapes_and_text(svg):
    extra = '<a href="x"><rect/></a><image href="x"/><g id="report" class="verdict" style="x" fill="url(x)"/>'
    drawn = Page(
        flame_graph(svg.replace("<rect ", '<rect onclick="x()" ').replace("</svg>", f"{extra}</svg>").encode())
    )
    assert {tag for tag, _ in drawn.tags} == {"svg", "g", "rect", "text", "title"}
    assert not any(map(drawn.values, ("onclick", "id", "style", "href"))) and "url(" not in drawn.html
    assert drawn.values("class") == ["flame", "hidden"] and "f<int>" in drawn.text


@pytest.mark.parametrize(
    ("old", "new"),
    [("</svg>", ""), ("<svg ", "<!DOCTYPE svg><svg "), ('id="reset"', ""), ("data-brief", "a"), ('"1200"', '"wide"')],
)
def test_what_the_script_could_not_work_is_no_flame_graph(svg, old, new):
    assert flame_graph(svg.replace(old, new).encode()) is None
