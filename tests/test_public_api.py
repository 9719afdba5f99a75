"""What docs/reference/python.md promises. A change here needs an upgrade step in CHANGELOG.md."""

import inspect
import pkgutil
import re
from pathlib import Path

import grimp
import pytest

from passgate import task
from passgate._util.resources import shipped

DOCS = Path(__file__).parents[1] / "docs" / "reference"
PARAMETERS = {
    "passgate.engine.definition.Param": "type default help choices min max required locked incidental",
    "passgate.engine.facts.Fact": "type help values nullable items fields",
    "passgate.engine.submit.Submission": "",
    "passgate.errors.ToolError": "",
    "passgate.errors.InputError": "",
    "passgate.checkpoints.check": "kernel golden tolerances folder",
    "passgate.checkpoints.compare": "kernel golden tolerances folder",
    "passgate.analysis.tensors.read.read_tensors": "path dtype shape",
    "passgate.analysis.failures.digest.digest": "log",
    "passgate.analysis.failures.signature.failure_of": "log exit_code signal timed_out pattern roots",
    "passgate.page.render.render_page": "standing language",
}
TASK_INTERFACE = """
Attempt Candidate Command Context Entry Fact IMPORT_FACTS IMPORT_FOLDER LEAD LOG NOTE Outcome PATCH Param Receipt
Repository RunHistory Settings Setup SetupCheck StepRun Submission as_variable cause_of cell clock
digest_of fault_of_machine fields_of from_root is_litter load_cache load_result locked machine_failed matcher
paths_of render save_cache save_result shipped show some tail variable walk
"""
TASKS = """
at_target bisect build changed_lines checkpoints compare corpus corpus_baseline debug_report environment
examine_findings examine_fix examine_hypotheses examine_quotes examine_twins full_job golden growth heap
logging_gain measure model_audit model_convert model_dry_run model_report model_structure npu_profile observe
overflow perf_report polluter precision_report profile recheck regression_test reproduce same_output sanitize stack
survey_report time_passes triage_report twins unit_tests
"""


def test_the_page_lists_the_pinned_names():
    assert set(re.findall(r"`(passgate\.\w+\.[\w.]+)`", (DOCS / "python.md").read_text())) == set(PARAMETERS)


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_public_name_keeps_its_parameters(name):
    found = pkgutil.resolve_name(name)
    assert callable(found)
    if PARAMETERS[name]:
        assert " ".join(inspect.signature(found).parameters) == PARAMETERS[name]


def test_the_task_interface_is_pinned_and_described():
    assert sorted(task.__all__) == TASK_INTERFACE.split()
    page = (DOCS / "task-interface.md").read_text()
    assert [name for name in task.__all__ if not re.search(rf"`{name}\b", page)] == []


def test_no_task_that_a_stored_run_may_name_is_gone():
    assert set(TASKS.split()) <= {path.stem for path in shipped("tasks").glob("*.py")}


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("passgate", "tasks", cache_dir=None)
    left = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    while leaves := [module for module, imported in left.items() if imported.isdisjoint(left)]:
        left = {module: imported for module, imported in left.items() if module not in leaves}
    assert left == {}
