import os

import pytest
from passgate.tasks._perf import profiling

from passgate.analysis.profile import gperftools, perf


@pytest.fixture
def no_perf(tmp_path, monkeypatch):
    if why := gperftools.failure():
        pytest.skip(why)
    stub = tmp_path / "bin" / "perf"
    stub.parent.mkdir()
    stub.write_text("#!/bin/sh\necho 'Access to performance monitoring is limited.' >&2\nexit 255\n")
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stub.parent}:{os.environ['PATH']}")
    monkeypatch.setattr(profiling, "_probe", perf.probe)  # the cached answer is the real perf's


FLOW = """
uses: [workload, profiling]
steps:
  - {id: timings, task: time_passes}
  - {id: profile, task: profile, with: {timings: timings}}
"""


def test_gperftools_serves_and_the_evidence_says_so(beside_installed, tmp_path, no_perf):
    folder = beside_installed(f"{tmp_path}/installed/tiny input.txt 60 /dev/null; true")
    flow = folder.write("flow.yaml", FLOW)
    assert "The profiler is gperftools" in folder("doctor", flow, code=0).out
    assert "set profile.tool to auto" in folder("doctor", flow, "--set", "profile.tool=perf", code=1).out
    folder("start", flow, code=0)
    facts = folder.receipts("profile")[0]["facts"]
    assert (facts["problems"], facts["profiler"]) == ([], "gperftools")
    assert facts["hotspots"][0]["short"] == "Slow::ScanEverything"
    assert facts["samples"] >= 30 and facts["bound"]["inferred"]
    assert facts["frequency"] == pytest.approx(gperftools.highest_frequency(), rel=0.3)
