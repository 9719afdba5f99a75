from xml.etree import ElementTree

from passgate.reports.charts import Bar, Stage, ranking, trend


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def draw(last):
    return trend([Stage("基线", 1e6, [9e5, 1.1e6]), Stage("Final", last, [last])], "$\\bad{$ <&>\0", 5e5, "Goal", "log")


def test_text_stays_text_and_the_bytes_repeat(recwarn):
    svg = draw(4e5)
    assert {"基线", "$\\bad{$ <&>\ufffd", "Goal", "1 s", "400 ms"} <= set(texts(svg))
    assert svg == draw(4e5)
    assert "<dc:date>" not in svg
    assert not [warning for warning in recwarn if "lyph" in str(warning.message)]


def test_a_logarithmic_axis_says_so():
    assert "log" in texts(draw(1e3))
    assert "log" not in texts(draw(4e5))


def test_only_a_pass_that_misses_is_red():
    assert "#cf222e" in ranking([Bar("A", 9, 5, True), Bar("B", 0, None, False)], "title")
    assert "#cf222e" not in ranking([Bar("A", 0, 5e9, False)], "title")
