import pytest

from passgate.analysis.debugging.quotes import Quote, locate, read_quotes


@pytest.mark.parametrize(
    "text",
    [
        "See `x`:\n```text\nloss = nan\n\n```",
        "> loss = nan",
        "So:\n\n    loss = nan",
        "- `loss = nan` (a.log:2)",
        "1. a.log:2: `loss = nan`",
        "~~~\na.log:2: loss = nan\n~~~",
    ],
)
def test_each_way_of_quoting_is_read(text):
    assert read_quotes(text) == [Quote("loss = nan")]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("step 12: loss = 10.5", "a.log:2"),
        ("step ... loss", "a.log:2"),
        ("loss ... step", None),
        ("step 12: loss = 10", None),
        ("2: loss = 10.5", None),
        ("begin step 12", None),
    ],
)
def test_a_quotation_must_stand_in_one_line_with_its_numbers_whole(tmp_path, text, place):
    (tmp_path / "a").write_bytes(b"\xff begin\r\n\x1b[31mstep  12:\x1b[0m\tloss = 10.5\r\n")
    assert locate([Quote(text)], {"a.log": tmp_path / "a"}).get(Quote(text)) == place


@pytest.mark.parametrize(
    ("text", "line", "stands"),
    [
        ("grad=1.5", "grad=1.5e+38", False),
        ("3.2 at the end", "-3.2 at the end", False),
        ("3 has ended", "step-3 has ended", True),
        ("step 1 ... loss=nan", "step 100 lr=3 loss=nan", False),
        ("loss ... 5 items", "loss of 25 items", False),
        ("loss=0.12...", "loss=0.1234", True),
        ("finite: True", "nonfinite: True", False),
        ("...finite: True", "nonfinite: True", True),
        ("loss=nan", "train_loss=nan", True),
        ("loss=nan", r"'a\nloss=nan'", True),
    ],
)
def test_a_cut_that_changes_the_meaning_needs_its_dots(tmp_path, text, line, stands):
    (tmp_path / "a").write_text(line)
    assert bool(locate([Quote(text)], {"a.log": tmp_path / "a"})) is stands
