from xml.etree import ElementTree

from passgate.language import speaking
from passgate.reports.charts import Bar, Stage, ranking, trend


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def draw(last):
    return trend("$\\bad{$ <&>\0", [Stage("基线", 1e6, [9e5, 1.1e6]), Stage("Final", last, [last])], 5e5)


def test_text_stays_text_and_the_bytes_repeat(recwarn):
    with speaking("zh"):
        svg = draw(4e5)
        assert svg == draw(4e5)
    assert {"基线", "$\\bad{$ <&>\ufffd：单次执行平均耗时（每个点是一次运行）", "目标 500 ms", "400 ms"} <= set(
        texts(svg)
    )
    assert "<dc:date>" not in svg
    assert not [warning for warning in recwarn if "lyph" in str(warning.message)]


def test_a_logarithmic_axis_says_so():
    assert "log scale" in texts(draw(1e3))
    assert "log scale" not in texts(draw(4e5))


def test_only_a_pass_that_misses_is_red():
    assert "#cf222e" in ranking([Bar("A", 9, 5, True), Bar("B", 0, None, False)])
    assert "#cf222e" not in ranking([Bar("A", 0, 5e9, False)])
