"""A task that another package adds, and what `gc` does with its bulk."""

import shutil
import sys

import pytest

TASK = """
from passgate.engine.definition import Param

ARGUMENTS = {"copies": Param("int", required=True)}


def run(context):
    text = context.input("main.txt").read_text() * context.args["copies"]
    (context.out / "big").write_text(text)
    (context.out / "report.md").write_text(f"# {len(text)} characters")
    context.bulk.append("big")
    context.report, context.summary = "report.md", "copied"
    return {"length": len(text)} if text else ["no dict"]
"""
FLOW = """
params: {copies: 2}
steps:
  - {id: copy, task: repeat, with: {copies: "{{ params.copies }}"}, expect: facts.length > 0}
  - {id: use, run: cp "$PASSGATE_STEP_COPY/big" "$PASSGATE_OUT"}
  - {id: sign, await: note}
"""


@pytest.fixture(autouse=True)
def installed(repo, monkeypatch):
    module = repo.write("../site/their_task.py", TASK)
    repo.write("../site/theirs-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
    repo.write(
        "../site/theirs-1.dist-info/entry_points.txt", "[passgate.tasks]\nrepeat = their_task\nbroken = absent\n"
    )
    monkeypatch.syspath_prepend(module.parent)
    yield
    sys.modules.pop("their_task", None)


def test_a_task_is_found_through_its_entry_point(repo, tmp_path):
    repo.start(FLOW, code=4)
    receipt = repo.receipts("copy")[0]
    assert (receipt["facts"], receipt["settings"], receipt["message"]) == ({"length": 10}, {"copies": "2"}, "copied")
    assert repo("report", code=0).out == "# 10 characters\n"
    repo("report", "-o", tmp_path / "sent", code=0)
    assert (tmp_path / "sent/report.md").read_text() == "# 10 characters"
    repo("report", "-o", tmp_path / "sent", code=2)
    (repo.evidence("copy") / "report.md").write_text("# 1000 characters")
    repo("report", code=3)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("task: repaet", "there is no task 'repaet'. Did you mean 'repeat'?"),
        ("task: repeat", "the task 'repeat' needs 'copies' under 'with'."),
        ("task: repeat, with: {copies: many}", "'copies' must be a whole number, not 'many'."),
        ("task: broken", "the task 'broken' cannot be imported: No module named 'absent'."),
    ],
)
def test_a_tasks_use_is_checked_on_load(repo, step, message):
    assert f"flow.yaml:1: {message}" in repo.start(f"steps: [{{id: a, {step}}}]", code=2).err


def test_what_is_no_dict_of_facts_fails_the_step(repo):
    assert "must return a dict of facts" in repo.start(FLOW, "--set", "copies=0", code=1).out


def test_gc_spares_what_an_open_run_needs_and_a_finished_one_still_verifies(repo):
    repo.start(FLOW, code=4)
    old = repo.evidence("copy") / "big"
    repo("run", "--set", "copies=3", code=4)
    assert repo("gc", "--dry-run", "--json").json["paths"] == repo("gc", "--json").json["paths"] == [str(old)]
    repo.note("sign", "Fine.")
    assert repo("gc", "--json", code=0).json["bytes"] == 15
    repo("verify", code=0)
    (repo.evidence("copy") / "report.md").unlink()
    assert repo("verify", "--json", code=3).reason["files"] == ["report.md (missing)"]


def test_collected_bulk_is_made_again_when_a_damaged_step_needs_it(repo):
    repo.start(FLOW, code=4)
    repo.note("sign", "Fine.")
    repo("gc", code=0)
    shutil.rmtree(repo.evidence("use"))
    assert "`gc` deleted some of its files" in repo("run", code=3).out
    repo("run", code=0)
    repo("verify", code=0)


def test_another_language_stales_only_a_report_and_reopens_no_note(repo, monkeypatch):
    steps = "{id: one, run: 'true'}, {id: report, task: repeat, with: {copies: 1}}"
    repo.start(f"steps: [{steps}, {{id: cause, await: note}}, {{id: end, await: note}}]", code=4)
    repo.note("cause", "It is quadratic.")
    with monkeypatch.context() as patch:
        patch.setenv("PASSGATE_LANGUAGE", "zh")
        assert repo.states()["report"] == "done"
    repo("run", "--set", "language=zh", code=4)
    assert repo.taken() == ["one", "report", "cause", "report"]
    assert repo.status()["next"] == "end"
