import os
import subprocess

import pytest

from passgate.analysis.profile.attribution import focus
from passgate.analysis.profile.hotspots import charged
from passgate.analysis.profile.perf import probe, record_command
from passgate.analysis.profile.read import read_profile
from passgate.errors import InputError


def test_a_real_recording(program, tmp_path):
    if not (support := probe()).usable:
        pytest.skip(support.why)
    data, home = tmp_path / "a b.data", tmp_path / "home"
    home.mkdir()
    command = [*record_command(data, "dwarf", 999, support.counters), program, "long"]
    subprocess.run(command, check=True, env={**os.environ, "HOME": str(home)})
    inside = focus(read_profile(data), "Fill")
    assert inside.problems(min_samples=5) == []
    assert inside.profile.seconds_per_sample == pytest.approx(1 / 999, rel=0.01)
    assert [(h.short, h.module) for h in charged(inside.profile)[:1]] == [("Fill::RunOnFunction", "fill")]
    assert not list(home.iterdir())
    data.write_bytes(data.read_bytes()[:60])
    with pytest.raises(InputError, match="Record it again"):
        read_profile(data)


def test_probe_gives_the_way_on(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "linux-perf" in probe().why
    (tmp_path / "perf").write_text("#!/bin/sh\necho No permission >&2\nexit 255\n")
    (tmp_path / "perf").chmod(0o755)
    support = probe()
    assert not support.usable
    assert "No permission" in support.why and "perf_event_paranoid" in support.why
