"""A user's copy of a built-in flow ends in its report, whatever its steps are called. So does a stored run's flow."""

import re
import sys

import pytest
import yaml

from passgate._util.resources import shipped
from passgate.engine.flow.registry import find_task
from tests.flows import test_model_audit, test_precision, test_triage
from tests.reports import test_debug_report as debug
from tests.reports.test_debug_report import bug  # noqa: F401 (a fixture)
from tests.tasks.paper_compiler import SIZED, Paper


def renamed(text):
    """Every id gets a prefix, and so does every use of one."""
    flow = yaml.safe_load(re.sub(r"\bsteps\.(?=\w)", "steps.my_", text))
    for step in flow["steps"]:
        step["id"] = f"my-{step['id']}"
        if "needs" in step:
            step["needs"] = [f"my-{name}" for name in step["needs"]]
        if "loop" in step:
            step["loop"]["back_to"] = f"my-{step['loop']['back_to']}"
        for key, value in step.get("with", {}).items():
            if find_task(step["task"]).ARGUMENTS[key].type == "step":
                step["with"][key] = f"my-{value}"
    return flow


def use_a_copy(project, monkeypatch, change=renamed, prefix="my-"):
    """From now on, the project's commands take the built-in names and give passgate the copy's."""
    call = type(project).__call__

    def translating(self, verb, *args, **options):
        if verb == "start":
            flow = change(shipped("flows", f"{args[0]}.yaml").read_text())
            args = (self.write("../copy.yaml", yaml.safe_dump(flow)), *args[1:])
        elif verb in ("submit", "skip"):
            args = (prefix + args[0], *args[1:])
        return call(self, verb, *args, **options)

    monkeypatch.setattr(type(project), "__call__", translating)
    return project


def without_arguments(text):
    """As a run that began before reports took arguments has frozen it."""
    flow = yaml.safe_load(text)
    del next(step for step in flow["steps"] if step["id"] == "report")["with"]
    return flow


def report(project):
    assert project.status()["state"] == "done"
    return project("report", code=0).out


@pytest.mark.parametrize(("change", "prefix"), [(renamed, "my-"), (without_arguments, "")])
def test_pass_perf(tmp_path, monkeypatch, change, prefix):
    paper = use_a_copy(Paper.new(tmp_path / "repo"), monkeypatch, change, prefix)
    paper.write("passgate.yaml", SIZED)
    paper.begin("scale.sizes=250,500,1000", "scale.runs=2").edit(add="int WRONG;\n")
    paper("revert", code=0)
    paper.edit(FindUsers=0, CopyState=0, EmitOps=50000)
    text = report(paper)
    assert "**Target met at the target size**" in text
    assert f"The step `{prefix}tests` stopped it: Tests fail" in text
    for words in ("growth.svg", "difference.svg", "understand.md", "inputs agreed", "| Processor"):
        assert words in text


def test_a_copy_that_does_not_name_a_needed_step_is_refused_at_once(tmp_path):
    flow = renamed(shipped("flows", "pass-survey.yaml").read_text())
    del next(step for step in flow["steps"] if step["id"] == "my-report")["with"]
    assert "needs 'timings' under 'with'" in Paper.new(tmp_path / "repo").start(yaml.safe_dump(flow), code=2).err


def test_pass_survey(tmp_path, monkeypatch):
    paper = use_a_copy(Paper.new(tmp_path / "repo"), monkeypatch)
    paper.write("passgate.yaml", 'workload: {command: ["true"]}')
    paper("start", "pass-survey", code=0)
    assert "Its hottest function is `Slow::FindUsers`" in report(paper)


def test_debug(bug, monkeypatch):  # noqa: F811
    monkeypatch.setattr(debug, "FINDINGS", debug.FINDINGS.replace("observe-1", "my-observe-1"))
    debug.explain(use_a_copy(bug, monkeypatch), "debug.job=true")
    debug.fix(bug)
    bug("run", "--strict", code=0)
    for log in ("my-observe-1.log", "my-recheck.log", "my-job/output.log", "my-test-without-fix/output.log"):
        assert f"(logs/{log})" in report(bug)


def test_the_precision_flow(project, monkeypatch):
    project.write("test_kernel.py", test_precision.IN_MEMORY)
    project.write("passgate.yaml", 'precision.kernel: ["{{ params.python }}", test_kernel.py]')
    use_a_copy(project, monkeypatch)("start", "precision", f"--set=python={sys.executable}", code=4)
    test_precision.change(project, "test_kernel.py", "0.51", "0.5")
    test_precision.hand_in(project, "fix", 0)
    assert "first showed in `e * 0.51`" in report(project) and "## Confirmation" in report(project)


def test_the_triage_flow(project, monkeypatch):
    use_a_copy(project, monkeypatch)("start", "triage", "--set=until=sanitize", "--set=imported=sanitize", code=4)
    project("submit", "import-sanitize", project.write("../clean.log", test_triage.CLEAN), code=0)
    project("run", code=0)
    assert "| Memory check `my-sanitize` | pass |" in report(project)


def test_the_model_audit_flow(project, monkeypatch):
    test_model_audit.start(use_a_copy(project, monkeypatch), test_model_audit.save(project, "Mul", weight=2), code=0)
    assert "## For the chip" in report(project)
