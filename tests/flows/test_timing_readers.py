import pytest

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
