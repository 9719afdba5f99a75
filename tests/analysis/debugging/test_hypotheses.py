import pytest

from passgate.analysis.debugging.hypotheses import read_hypotheses, read_marks


@pytest.mark.parametrize(
    "text",
    [
        "- H1: bad data\n- H2: wrong shape",
        "h1 bad data\r\n\r\nh2 wrong shape\r\n",
        "1. bad data\n2. wrong\n   shape",
        "* bad data\n* wrong shape\n* Wrong shape!\n* TODO",
        "| Id | Idea |\n|---|---|\n| H1 | bad data |\n| H2 | wrong shape |",
        "**H1: bad data**\n**H2**\nwrong shape",
        "假设1：bad data\n假设 2、wrong shape",
        "- H1:\n- H2:\n- bad data\n- wrong shape",
    ],
)
def test_hypotheses_are_read_however_they_are_listed(text):
    assert [(each.id, each.text) for each in read_hypotheses(text)] == [("H1", "bad data"), ("H2", "wrong shape")]


@pytest.mark.parametrize(
    "text", ["Perhaps the data, or the shape.", "- H1: bad data\n  - or not\n- H2:", "```\n- a b\n- c d\n```"]
)
def test_prose_details_and_code_are_no_second_hypothesis(text):
    assert len(read_hypotheses(text)) < 2


@pytest.mark.parametrize(
    ("line", "state"),
    [
        ("- H1: **Confirmed**, by a-1.log:3", "confirmed"),
        ("| H1 | bad data | refuted | a-1.log line 3 |", "refuted"),
        ("H1：不成立（见a-1.log:3）", "refuted"),
        ("- H1:\n  open; `a-1.log`:3 is silent", "open"),
        ("H1：确认了，见a-1.log第3行", "confirmed"),
        ("H1：确认一下 a-1.log：3", None),
        ("- H1: not confirmed by a-1.log:3", None),
        ("- H1: ~~confirmed~~ refuted by a-1.log:3", "refuted"),
        ("- H1: confirmed. Not the data, a-1.log:3", "confirmed"),
        ("H1：确认。不是数据的问题，a-1.log:3", "confirmed"),
        ("- H1: **confirmed**? Not yet, a-1.log:3", None),
        ("- H1: confirmed not to be the cause, a-1.log:3", None),
        ("- H1: confirmed/refuted/open a-1.log:3", None),
        ("- H1: open() fails, a-1.log:3", None),
        ("- H1: CONFİRMED by a-1.log:3", None),
        ("H1：确认不成立，a-1.log:3", None),
        ("H1：排除不了，a-1.log:3", None),
        ("H1：成立与否还不清楚，a-1.log:3", None),
        ("- H1: opening it fails, a-1.log:3", None),
    ],
)
def test_a_mark_is_a_leading_word_or_a_cell(line, state):
    (mark,) = read_marks(line)
    assert (mark.id, mark.state, mark.citations) == ("H1", state, [("a-1.log", 3)])
