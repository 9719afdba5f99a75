"""The events here are made from each agent's documentation."""

import io
import json
import subprocess
import sys
from unittest import mock

import pytest

from tests.engine.flows import CHAIN, EDIT


@pytest.fixture
def repo(project):
    project.write("main.txt", "base\n")
    project.commit()
    return project


def hook(repo, name, **fields):
    event = {"hook_event_name": name, "cwd": str(repo.root), **fields}
    with mock.patch("sys.stdin", io.StringIO(json.dumps(event))):
        return repo("guard", "--hook", code=0).json


def test_each_agents_edit_is_denied_in_its_own_words(repo):
    repo.start(EDIT, code=4)
    why = repo("guard", "main.txt", code=3).out.strip()
    denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": why}
    patch = "*** Begin Patch\n*** Update File: ../x\n*** Move to: main.txt\n@@\n+*** Add File: y\n*** End Patch\n"
    for tool, given in {
        "Edit": {"file_path": str(repo.root / "main.txt")},
        "NotebookEdit": {"notebook_path": str(repo.root / "main.txt")},
        "apply_patch": {"command": patch},
    }.items():
        assert hook(repo, "PreToolUse", tool_name=tool, tool_input=given) == {"hookSpecificOutput": denial}
    given = {"file_path": "main.txt"}
    assert hook(repo, "BeforeTool", tool_name="replace", tool_input=given) == {"decision": "deny", "reason": why}
    assert hook(repo, "PreToolUse", tool_name="Read", tool_input=given) == {}
    assert hook(repo, "PreToolUse", tool_name="Write", tool_input=given, cwd=str(repo.root.parent)) == {}


@pytest.mark.parametrize("event", ["Stop", "AfterAgent"])
def test_an_unfinished_run_sends_the_agent_back_once(repo, event):
    assert hook(repo, event, stop_hook_active=False) == {}
    repo.start(EDIT, code=4)
    answer = hook(repo, event, stop_hook_active=False)
    assert (answer["decision"], "waiting at 'cause'" in answer["reason"]) == ("block", True)
    assert list(hook(repo, event, stop_hook_active=True)) == list(hook(repo, event)) == ["systemMessage"]
    repo("abort", code=0)
    assert hook(repo, event, stop_hook_active=False) == {}


def test_the_hooks_follow_the_language(repo, monkeypatch):
    repo.start(EDIT, code=4)
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    assert "拒绝" in hook(repo, "BeforeTool", tool_name="replace", tool_input={"file_path": "main.txt"})["reason"]
    assert "尚未结束" in hook(repo, "Stop", stop_hook_active=False)["reason"]


def test_a_change_after_the_finish_is_pointed_out_once(repo):
    repo.start(CHAIN, code=0)
    for _ in range(2):
        repo.write("main.txt", "base\n")
        assert hook(repo, "Stop", stop_hook_active=False) == {}
        repo.write("main.txt", "one more thing\n")
        assert "passgate verify" in hook(repo, "Stop", stop_hook_active=False)["reason"]
        assert hook(repo, "Stop", stop_hook_active=False) == {}


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"cwd": "absent"}', '{"hook_event_name": "Stop"}'])
def test_a_fault_never_exits_with_the_code_that_blocks(repo, text):
    repo.start(EDIT, code=4)
    repo.write("passgate.yaml", "size: [\n")
    with mock.patch("sys.stdin", io.StringIO(text)):
        assert not repo("guard", "--hook", code=1).out


def test_the_hook_imports_nothing_heavy(repo):
    repo.start(EDIT, code=4)
    event = json.dumps({"hook_event_name": "BeforeTool", "tool_input": {"file_path": "main.txt"}})
    command = [sys.executable, "-X", "importtime", "-m", "passgate", "guard", "--hook"]
    done = subprocess.run(command, cwd=repo.root, input=event, capture_output=True, text=True)
    assert json.loads(done.stdout)["decision"] == "deny"
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert not imported & {"prefect", "pandas", "pydantic", "git", "numpy", "mcp"}
