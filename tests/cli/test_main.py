"""What holds for every command that drives or reads a run."""

import json
import os
import subprocess
import sys

import pytest

from passgate.cli.commands import status
from passgate.cli.main import main
from tests.engine.flows import CAUSE, EDIT

COMMANDS = [
    "status", "next", "run", "run --step check", "run --step absent", "submit build", "submit cause absent.md",
    "skip build --reason x", "skip", "shelve", "revert", "verify", "log", "log --step build", "report", "runs", "gc",
    "flows", "flows ../flow.yaml", "doctor ../flow.yaml", "start absent", "status 99", "stauts", "abort",
]  # fmt: skip


@pytest.fixture
def waiting(project):
    project.write("main.txt", "base\n")
    project.start(EDIT, code=4)
    return project


@pytest.mark.parametrize("state", ["no run", "waiting", "refused", "aborted", "bad settings", "bad journal"])
def test_json_is_always_one_object_and_the_exit_code_is_the_same_without_it(project, state):
    project.write("main.txt", "base\n")
    if state != "no run":
        project.start(EDIT, code=4)
    for command in COMMANDS:
        if state == "refused":
            project.write("main.txt", "early\n")
        elif state == "aborted":
            project("abort")
        elif state == "bad settings":
            project.write("passgate.yaml", "size: [")
        elif state == "bad journal":
            with (project.run_folder / "journal.jsonl").open("a") as journal:
                journal.write("{}\n")
        result = project(*command.split(), "--json")
        assert isinstance(json.loads(result.out, parse_constant=pytest.fail), dict), command
        assert project(*command.split()).code == result.code, command


def test_quick_commands_import_nothing_heavy(waiting):
    def heavy(*args, code):
        command = [sys.executable, "-X", "importtime", "-m", "passgate", *map(str, args)]
        done = subprocess.run(command, cwd=waiting.root, capture_output=True, text=True)
        assert done.returncode == code, done.stdout
        imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
        assert "passgate" in imported
        return imported & {"prefect", "pandas", "pydantic", "git", "numpy", "argparse" * (args == ("status",))}

    waiting.write("passgate.yaml", "size: 1\n")
    assert not heavy("status", code=0)
    assert not heavy("next", code=0)
    assert not heavy("run", code=4)
    assert not heavy("run", "--step", "check", code=3)
    assert not heavy("submit", "cause", waiting.write("../note.md", CAUSE), code=0)
    waiting.write("main.txt", "fixed\n")
    assert not heavy("submit", "fix", code=0)
    waiting("run", code=4)
    assert not heavy("submit", "sign", "../note.md", code=0)
    assert not heavy("run", code=0)


def test_a_closed_pipe_does_not_turn_a_refusal_into_success(waiting):
    reader, writer = os.pipe()
    os.close(reader)
    process = waiting.spawn("verify", stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 141)


def test_a_terminal_that_cannot_show_chinese_gets_no_traceback(project):
    project.start("steps: [{id: a, await: note, title: 原因}]", code=4)
    process = project.spawn("status", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "??" in process.communicate()[0]
    assert process.returncode == 0


def test_a_bug_exits_70_with_a_saved_traceback(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(status, "main", lambda _: 1 / 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["status"]) == 70
    (saved,) = tmp_path.iterdir()
    assert str(saved) in capsys.readouterr().err
    assert "ZeroDivisionError" in saved.read_text()


def test_an_older_run_is_named_in_the_commands_that_it_suggests(waiting):
    first = waiting.status()["run"]
    waiting.start(EDIT, code=4)
    following = waiting("next", "1", "--json", code=0).json
    assert following["command"] == f"passgate submit cause --run {first}"
    assert following["evidence"] == [str(waiting.root / ".passgate/runs" / first / "steps/001-build/app")]
    waiting.write(following["form"], CAUSE)
    waiting.follow(following["command"], code=0)
    assert [run["next"] for run in waiting("runs", "--json").json["runs"]] == ["fix", "cause"]


def test_an_aborted_run_takes_nothing_more(waiting):
    waiting("abort", "--reason", "wrong Pass", code=0)
    waiting.note("cause", CAUSE, code=3)
    waiting.follow(waiting("run", "--json", code=1).reason["command"], code=4)


def test_a_steps_output_cannot_drive_the_terminal(project):
    result = project.start("steps: [{id: a, run: \"printf '\\\\033]0;title\\\\007 oops'; false\"}]", code=1)
    for text in (result.text, project("log", "--step", "a").out):
        assert "oops" in text
        assert "\x1b" not in text


def test_doctor_and_start_find_a_missing_tool_before_anything_runs(project):
    assert "no-such-tool is not found" in project.start("steps: [{id: a, run: [no-such-tool]}]", code=2).err
    assert project("doctor", "../flow.yaml", "--json", code=1).json["verdict"] == "fail"
    assert project("runs", "--json").json["runs"] == []


def test_a_library_that_fails_after_an_interrupt_is_no_bug(monkeypatch, capsys):
    def interrupted(*_):
        try:
            raise KeyboardInterrupt
        finally:
            raise ValueError("Task run is not set")

    monkeypatch.setattr(status, "main", interrupted)
    assert main(["status"]) == 130 and "interrupted" in capsys.readouterr().err
