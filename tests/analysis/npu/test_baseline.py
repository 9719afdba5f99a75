import json

import pytest

from passgate.analysis.npu.analyse import analyse
from passgate.analysis.npu.snapshot import write_snapshot
from passgate.errors import InputError
from tests.analysis.npu.made import healthy, kernel, task, write


def against(tmp_path, old, new, **options):
    write_snapshot(analyse(write(tmp_path / "old", old)), tmp_path / "old.json")
    result = analyse(write(tmp_path / "new", new), tmp_path / "old.json", **options)
    assert analyse(tmp_path / "new", tmp_path / "old", **options).reasons == result.reasons
    return result


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (healthy(), healthy(steps=9), "pass"),
        (healthy(steps=1, pause=200), healthy(steps=4, pause=200), "pass"),
        (healthy(), healthy(us=50), "pass"),
        (healthy(us=100), healthy(us=105), "pass"),
        (healthy(us=100), healthy(us=106), "fail"),
        (healthy(steps=9), healthy(steps=2, us=120), "fail"),
        (healthy(), healthy(pause=200), "fail"),
        (healthy(pause=200), healthy(us=115, pause=55), "fail"),
        (healthy(pause=400), healthy(us=115), "warning"),
        (healthy(step=""), healthy(step="", us=120), "fail"),
        (healthy(steps=2), [task("OpA", -9000, 9000, step=0), *healthy(steps=2)], "pass"),
    ],
)
def test_steps_are_held_against_steps(tmp_path, old, new, verdict):
    assert against(tmp_path, old, new).comparison.verdict == verdict


def test_a_failure_names_the_operator_and_obeys_the_limit(tmp_path):
    new = [row | {"Duration(us)": 200} if row["Type"] == "OpC" else row for row in healthy(us=100)]
    result = against(tmp_path, healthy(us=100), new)
    assert result.verdict == "fail"
    assert result.summary.endswith("(+10.0%, limit 5%). Start with OpC, up by 100 us.")
    assert against(tmp_path, healthy(us=100), new, max_slowdown=0.11).verdict == "pass"


@pytest.mark.parametrize(
    ("old", "words"),
    [
        (healthy(core="HOST_CPU"), "it is a host profile"),
        (healthy(core="N/A"), "Level0"),
        (healthy(step=""), "steps are not marked"),
        (healthy(Device_id=0) + healthy(Device_id=1), "2 timelines"),
        ([task("Other", 0, 1000)], "only one side has"),
        ([*healthy(), task("OpA", 0, "N/A")], "it is damaged"),
    ],
)
def test_unlike_profiles_are_refused(tmp_path, old, words):
    result = against(tmp_path, old, healthy())
    assert result.verdict == "inconclusive"
    assert words in result.summary


def waiting(*devices):
    """Each device computes for its own time, then waits in a collective until its step ends."""
    return [
        row
        for device, (us, end) in enumerate(devices)
        for row in (task("Op", 0, us, Device_id=device), task("allReduce", us, end - us, "HCCL", Device_id=device))
    ]


@pytest.mark.parametrize(
    ("new", "verdict", "changes"),
    [
        (waiting((400, 1000), (800, 1001)), "pass", [0, 0]),
        (waiting((600, 1000), (800, 1001)), "fail", [0, 50]),
        (waiting((400, 1000), (1600, 2002)), "fail", [100, 300]),
    ],
)
def test_compute_time_is_held_against_the_same_device(tmp_path, new, verdict, changes):
    comparison = against(tmp_path, waiting((400, 1001), (800, 1000)), new).comparison
    assert (comparison.verdict, [each.change_pct for each in comparison.measures]) == (verdict, changes)


def test_ranks_are_matched_whatever_their_folders_are_called(tmp_path):
    for side, devices in {"old": [(400, 1001), (800, 1000)], "new": [(400, 1000), (800, 1001)]}.items():
        for rank, device in enumerate(devices):
            write(tmp_path / side / f"{side}{rank}", waiting(device))
            write(tmp_path / side / f"{side}{rank}", "{}", f"profiler_info_{rank}.json")
    assert analyse(tmp_path / "new", tmp_path / "old").comparison.verdict == "pass"


def test_kernels_are_compared_one_by_one(tmp_path):
    for side, (small, large) in {"old": (10, 90), "new": (12, 70)}.items():
        kernel(tmp_path / side / "small/0", "small", small)
        kernel(tmp_path / side / "large/0", "large", large)
    assert "small went from 10 us to 12 us" in analyse(tmp_path / "new", tmp_path / "old").summary
    assert analyse(tmp_path / "new/small", tmp_path / "old").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("part", "spoilt"), [("1005.0", "NaN"), ("1005.0", '"x"'), ("}", ""), ("profile-1", "profile-9"), ('"pace"', '"p"')]
)
def test_a_spoilt_snapshot_is_refused(tmp_path, part, spoilt):
    snapshot = tmp_path / "old.json"
    write_snapshot(analyse(write(tmp_path, healthy())), snapshot)
    snapshot.write_text(snapshot.read_text().replace(part, spoilt))
    with pytest.raises(InputError, match="--snapshot OUT"):
        analyse(tmp_path, snapshot)


def test_only_a_snapshot_is_replaced(tmp_path):
    result, path = analyse(write(tmp_path, healthy())), tmp_path / "old.json"
    write_snapshot(result, path)
    whole = path.read_text()
    for earlier in (whole[:60], json.dumps(json.loads(whole), sort_keys=True)):
        path.write_text(earlier)
        write_snapshot(result, path)
        assert path.read_text() == whole
    for other in (f"# Notes\n{whole}", f'{{"v1": {whole}}}', whole + whole):
        path.write_text(other)
        with pytest.raises(InputError, match="own snapshot"):
            write_snapshot(result, path)
        assert path.read_text() == other
