import json
import shutil

import pytest

from tests.analysis.timings.test_reports import GCC, REAL, SOURCES
from tests.support.project import Project

SETTINGS = r"""
workload:
  command: [cat, "{{ script }}"]
  script: said.txt
timings:
  reader: regex
  runs: 1
  pattern: '(?P<name>\w{2,}) took (?P<time>\S+)'
  unit: ms
  ops_pattern: '(?P<ops>\d+) nodes'
"""


@pytest.fixture
def folder(tmp_path):
    folder = Project(tmp_path / "survey", git=False)
    folder.write("said.txt", "500 nodes\nFold took 0.02\nSink took 0.05\n")
    folder.write("passgate.yaml", SETTINGS)
    folder.write("flow.yaml", "uses: [workload]\nsteps: [{id: timings, task: time_passes}]")
    return folder


def test_a_pattern_in_yaml_reads_what_the_workload_prints(folder):
    folder("start", "flow.yaml", code=0)
    facts = folder.receipts("timings")[0]["facts"]
    assert [(row["name"], row["total_us"], row["ops"]) for row in facts["passes"]] == [
        ("Sink", 50, 500),
        ("Fold", 20, 500),
    ]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("timings.pattern=(", "not a regular expression"),
        ("timings.unit=", "no unit"),
        ("timings.reader=llvm", "timings.pattern is set, but not used"),
        ("workload.stop_after_compile=true", "needs PyPTO's log"),
    ],
)
def test_a_mistake_is_found_before_the_run(folder, setting, message):
    assert message in folder("doctor", "flow.yaml", "--set", setting, code=1).out
    assert message in folder("start", "flow.yaml", "--set", setting, code=2).err


def test_a_pass_that_drops_out_of_gccs_report_is_still_timed(folder):
    folder.write("said.txt", GCC)
    folder.write("passgate.yaml", "workload.command: cat said.txt\ntimings: {reader: gcc, runs: 1}")
    flow = "uses: [workload]\nsteps: [{id: a, task: time_passes}, {id: b, run: '%s'}, {id: c, task: time_passes}]"
    folder.write("flow.yaml", flow % "sed -i /global/d said.txt")
    folder("start", "flow.yaml", "--set", "pass=parser (global)", code=0)
    assert [folder.receipts(step)[0]["facts"]["average"]["total_us"] for step in "ac"] == pytest.approx([7e5, 1e4])
    folder("start", "flow.yaml", "--set", "pass=parser (global)", code=0)  # now on no baseline
    assert "never ran" in folder.receipts("a")[0]["facts"]["problems"][0]


@pytest.mark.real
@pytest.mark.parametrize(("reader", "command", "name"), REAL)
def test_the_real_programs_in_a_flow(folder, reader, command, name):
    if not shutil.which(program := command.split()[0]):
        pytest.skip(f"{program} is not on PATH")
    for file, text in SOURCES.items():
        folder.write(file, text)
    workload = {
        "command": command.replace(" -o out", "") + " -o $PASSGATE_OUTPUT/result",
        "env": {"RUSTC_BOOTSTRAP": 1},
    }
    folder.write("passgate.yaml", json.dumps({"pass": name, "workload": workload, "timings.reader": reader}))
    folder("start", "flow.yaml", "--set", "timings.runs=1", code=0)
    facts = folder.receipts("timings")[0]["facts"]
    assert (facts["problems"], facts["pass"]) == ([], name)
