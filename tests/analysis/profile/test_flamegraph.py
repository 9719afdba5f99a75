import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.analysis.profile.flamegraph import differential, flamegraph
from passgate.analysis.profile.model import Profile

HOSTILE = ']]></title><script>window.hacked=1</script>"\' onload="x&amp;\x00\x1b'


def boxes(svg):
    """Each frame's name, with its details and its rectangle."""
    frames = ElementTree.fromstring(svg.encode()).find("*[@id='frames']")
    return {title.text.split("\n")[0]: (title.text.split("\n")[1], rect.attrib) for title, rect, _ in frames}


def hue(box):
    red, _, blue = bytes.fromhex(box[1]["fill"][1:])
    return "red" if red > blue + 20 else "blue" if blue > red + 20 else "grey"


@given(st.text(st.sampled_from([*"&<>]\"'\x00\n\ud800\uffff算 a", "\r"]), min_size=1), st.integers(1, 300))
def test_any_name_at_any_width_is_well_formed(name, others):
    assert len(boxes(flamegraph(Profile({(name,): 9, ("other",): others}), name, name))) == 3


def test_the_differential_compares_time_and_keeps_what_vanished():
    before = Profile({("same",): 100, ("gone",): 300, ("grew",): 100, ("shrank",): 100}, "cpu-clock", 0.01)
    after = Profile({("same",): 1000, ("new",): 500, ("grew",): 2000, ("shrank",): 500}, "cpu-clock", 0.001)
    drawn = boxes(differential(before, after, "t"))
    hues = [hue(drawn[name]) for name in ("same", "gone", "shrank", "grew", "new")]
    assert hues == ["grey", "blue", "blue", "red", "red"]
    assert float(drawn["gone"][1]["width"]) == pytest.approx(3 * float(drawn["same"][1]["width"]), rel=1e-4)
    assert drawn["all"][0] == "6.00 s → 4.00 s (-33.3%)"
    assert boxes(differential(before, Profile({}), "t"))["all"][0] == "6.00 s → 0 ms (gone)"


def test_huge_and_deep_profiles_stay_small():
    wide = {(f"a{n % 3000}", f"b{n}"): 1 for n in range(9000)}
    svg = flamegraph(Profile({**wide, ("deep", "deeper") * 10000: 100}), "t")
    assert len(svg) < 700_000
    assert "left out" in svg and "deep" in boxes(svg)


DRIVER = """
const all = [...document.querySelectorAll("#frames g")];
const frame = (start) => all.find((g) => g.firstChild.textContent.startsWith(start));
const width = (start) => Math.round(frame(start).children[1].getBoundingClientRect().width);
const fire = (node, type) => node.dispatchEvent(new Event(type, { bubbles: true }));
const byId = (id) => document.getElementById(id);
const box = byId("search");
const find = (text) => { box.value = text; fire(box, "input"); return byId("matched").textContent; };
const seen = {};
fire(frame("]]"), "mouseover");
seen.hover = byId("details").textContent;
fire(frame("]]"), "click");
seen.zoomed = ["]]", "leaf", "main", "other"].map(width);
fire(byId("reset"), "click");
seen.reset = ["]]", "leaf", "other"].map(width);
seen.search = ["<script>", "^(leaf|other)$", "main|leaf", "(["].map(find);
seen.hacked = "hacked" in window;
document.documentElement.setAttribute("data-seen", JSON.stringify(seen));
"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium")
def test_hover_zoom_and_search_in_a_browser(tmp_path):
    profile = Profile({("main", HOSTILE): 1, ("main", HOSTILE, "leaf"): 1, ("main", "other"): 6})
    page = tmp_path / "page.svg"
    driven = flamegraph(profile, HOSTILE).replace("</svg>", f"<script><![CDATA[{DRIVER}]]></script></svg>")
    page.write_text(driven, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'browser'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    dom = subprocess.check_output(["chromium", *flags, "--dump-dom", page.as_uri()], encoding="utf-8", timeout=180)
    assert json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', dom)[1])) == {
        "hover": HOSTILE[:-2] + "\ufffd\ufffd: 25.0%, 2 samples",
        "zoomed": [1168, 584, 1168, 0],
        "reset": [292, 146, 876],
        "search": ["Matched 25.0%", "Matched 87.5%", "Matched 100.0%", "Matched 0.0%"],
        "hacked": False,
    }


def test_what_lies_above_deep_recursion_stays_in_view():
    svg = flamegraph(Profile({("walk",) * depth + ("copy",): 1 for depth in range(1, 200)}), "t")
    assert "copy" in boxes(svg) and "left out" not in svg
