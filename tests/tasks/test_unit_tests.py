"""A CTest command is listed only while it fails."""

import json
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from passgate.tasks import unit_tests
from passgate.tasks._perf import testing

from passgate.analysis.unittests.results import Results

OLD = Results(("A.Fine",), ("A.Old", "script"))


@pytest.mark.parametrize(
    ("now", "new_failures", "missing"),
    [
        (Results(("A.Fine",), ("A.Old", "lint", "script")), ["lint"], []),
        (Results(("A.Fine",), ("A.Old",), passed_commands=("script",)), [], []),
        (Results(("A.Fine",), ("A.Old",)), [], ["script"]),
        (Results((), OLD.failed, passed_commands=("A.Fine",)), [], ["A.Fine"]),
    ],
)
def test_against_the_baseline(tmp_path, now, new_failures, missing):
    (tmp_path / "results.json").write_text(json.dumps(asdict(OLD)))
    context, baseline = SimpleNamespace(is_evidence=False), SimpleNamespace(dir=tmp_path)
    facts = unit_tests._compare(context, testing.TestRun(now, {}), [baseline], "*")
    assert (facts["new_failures"], facts["missing"]) == (new_failures, missing)
