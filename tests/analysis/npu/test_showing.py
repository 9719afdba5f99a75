from xml.etree import ElementTree

import pytest

from passgate._util.templating import render
from passgate.analysis.npu._locate import locate
from passgate.analysis.npu._tasks import read_traces
from passgate.analysis.npu.analyse import analyse
from passgate.analysis.npu.timeline import draw, occupancy
from passgate.analysis.verdicts import plain
from passgate.language import speaking
from tests.analysis.npu.made import healthy, kernel, task, write

MARKUP = "<b>|$x$&"


def test_occupancy_counts_overlap_once(tmp_path):
    (recording,), _ = locate(write(tmp_path, [task("A", 0, 10), task("A", 5, 10), task("A", 35, 5)]))
    tasks = read_traces(recording)[0].tasks
    assert occupancy(tasks, tasks.start[0], 40_000, 4).tolist() == [1, 0.5, 0, 0.5]


def test_a_big_timeline_is_small_and_names_stay_text(tmp_path):
    rows = [task(MARKUP if at % 2 else "Add", 50 * at, 1 + at * at % 47) for at in range(4000)]
    draw(write(tmp_path, rows), tmp_path / "t.svg")
    assert (tmp_path / "t.svg").stat().st_size < 100_000
    assert MARKUP in "".join(ElementTree.parse(tmp_path / "t.svg").getroot().itertext())


def test_devices_and_cores_get_their_own_lanes(tmp_path):
    draw(write(tmp_path / "two", healthy(Device_id=0) + healthy(Device_id=1)), tmp_path / "t.svg")
    assert "#2 idle" in (tmp_path / "t.svg").read_text()
    draw(analyse(kernel(tmp_path / "kernel")), tmp_path / "t.svg")
    assert "1 vector0" in (tmp_path / "t.svg").read_text()


@pytest.mark.parametrize("zh", [False, True])
def test_the_fragment_shows_every_kind(tmp_path, zh):
    def shown(path):
        with speaking("zh" if zh else "en"):
            return render("findings/npu.md.j2", result=plain(analyse(path, path)))

    npu = shown(write(tmp_path / "npu", [task(MARKUP, 0, 5, Device_id=0), task("Add", 0, 4, Device_id=1)]))
    assert "| `<b>\\|$x$&`" in npu
    assert ("| 每步耗时 |" if zh else "| time per step |") in npu
    assert "AI CPU" in npu
    assert "AI CPU" not in shown(write(tmp_path / "host", healthy(core="HOST_CPU")))
    assert "`aiv_scalar_ratio` 0.9" in shown(kernel(tmp_path / "kernel"))
    assert "|" not in shown(write(tmp_path / "empty", ""))


def test_findings_advice_and_the_timeline_speak_chinese(tmp_path):
    with speaking("zh"):
        result = analyse(write(tmp_path, [task("MatMul", 0, 30), task("TransData", 35, 10)]))
        draw(result, tmp_path / "t.svg")
    assert result.verdict == "warning"
    assert "格式转换（TransData）占计算时间的 25.0%。" in result.reasons
    assert not any(map(str.isascii, result.advice + result.notes))
    assert "空闲 11.1%" in (tmp_path / "t.svg").read_text()
