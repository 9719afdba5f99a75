import contextlib
import io
import json
import os
import re
import shutil
import subprocess
import textwrap
import tomllib
from unittest import mock

import pytest
import yaml

from passgate.cli.main import main
from tests.engine.flows import EDIT, open_edit
from tests.support.project import Project

EVERYTHING = ("--agent", "claude", "--agent", "codex", "--agent", "gemini", "--agent", "opencode", "--git-hook")


@pytest.fixture(autouse=True)
def _no_global_hooks(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


def test_a_cmake_project_is_recognised_and_doctor_says_what_is_left_to_fill_in(project):
    project.write("CMakeLists.txt", "")
    assert project("init", "--json", code=0).json["target"] == "cmake"
    findings = project("doctor", code=1).out
    assert "'pass' is not set" in findings
    assert "'workload.command' is not set" in findings


def test_a_pypto_checkout_is_recognised_although_it_has_cmake_too(project):
    for name in ("CMakeLists.txt", "build_ci.py", "framework/src/passes/pass.h", "my: 算子.py"):
        project.write(name, "")
    project("init", "--pass", "No: #1", "--script", "my: 算子.py", code=0)
    settings = yaml.safe_load(project.read("passgate.yaml"))
    assert (settings["target"], settings["pass"], settings["workload"]["script"]) == ("pypto", "No: #1", "my: 算子.py")


def test_an_existing_file_is_left_alone(project):
    project.write("passgate.yaml", "pass: Mine")
    project("init", "--target", "cmake", code=2)
    assert project.read("passgate.yaml") == "pass: Mine"


def test_an_unknown_project_is_told_to_choose(project):
    assert "--target" in project("init", code=2).err


def test_names_are_written_as_they_were_typed(project):
    project("init", "--target", "pypto", "--pass", "调度<𠮷>", code=0)
    assert 'pass: "调度<𠮷>"' in project.read("passgate.yaml")


def test_a_target_for_triage_is_not_on_offer(project):
    with contextlib.suppress(SystemExit):
        project("init", "--target", "host", code=2)
    assert not (project.root / "passgate.yaml").exists()


def install(project, *flags, code):
    return {each["what"]: each["state"] for each in project("init", *flags, "--json", code=code).json["installed"]}


def codex_entry(project):
    return tomllib.loads(project.read(".codex/config.toml"))["mcp_servers"]["passgate"]


def contents(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def test_agents_are_set_up_where_no_target_fits_and_only_once(project):
    assert set(install(project, *EVERYTHING, code=0).values()) == {"added", "present"}
    gemini = json.loads(project.read(".gemini/settings.json"))
    assert (list(gemini["hooks"]), gemini["mcpServers"]["passgate"]["args"][-1]) == (
        ["BeforeTool", "AfterAgent"],
        "mcp",
    )
    codex, opencode = codex_entry(project), json.loads(project.read(".opencode/opencode.json"))["mcp"]["passgate"]
    assert (opencode["type"], opencode["command"]) == ("local", [codex["command"], *codex["args"]])
    assert yaml.safe_load(project.read(".claude/skills/passgate/SKILL.md").split("---")[1])["name"] == "passgate"
    before = contents(project)
    assert set(install(project, *EVERYTHING, code=0).values()) == {"present"}
    assert contents(project) == before


def test_entries_name_the_variables_and_hold_no_value(project, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", "/opt/cann")
    monkeypatch.setenv("PREFECT_API_KEY", "pnu_4711")
    project.write("passgate.yaml", "target: pypto")
    project.write(".codex/config.toml", '[mcp_servers.passgate]  # older\ncommand = "passgate"\n\n[mine]\na = 1\n')
    mine = project.write("opencode.jsonc", '{\n  // mine\n  "mcp": {},\n}').read_bytes()
    install(project, *EVERYTHING, code=0)
    project.write("passgate.yaml", "target: pypto\nneeds_env: [LICENSE_KEY]")
    install(project, *EVERYTHING, code=0)

    names = codex_entry(project)["env_vars"]
    assert {"ASCEND_HOME_PATH", "LICENSE_KEY", "PREFECT_API_KEY", "PASSGATE_HOME"} <= set(names)
    assert len(names) == len(set(names))
    assert project.read(".codex/config.toml").endswith('command = "passgate"\n\n[mine]\na = 1\n')
    env = json.loads(project.read(".gemini/settings.json"))["mcpServers"]["passgate"]["env"]
    assert (env["PREFECT_API_KEY"], env["LICENSE_KEY"]) == ("${PREFECT_API_KEY:-}", "${LICENSE_KEY:-}")
    assert (project.root / "opencode.jsonc").read_bytes() == mine
    assert not any(b"/opt/cann" in data or b"pnu_4711" in data for data in contents(project).values())


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_the_plugin_for_opencode_stops_an_early_edit(project):
    project.write("main.txt", "base\n")
    install(project, "--agent", "opencode", code=0)
    project.start(EDIT, code=4)
    script = project.read(".opencode/plugins/passgate.js") + textwrap.dedent("""
        const before = (await Passgate({ directory: process.cwd() }))["tool.execute.before"]
        const patchText = "*** Begin Patch\\n*** Delete File: main.txt\\n*** End Patch"
        const calls = { edit: { filePath: "main.txt" }, apply_patch: { patchText }, write: { filePath: "../x" } }
        for (const [tool, args] of Object.entries({ ...calls, read: calls.edit }))
          await before({ tool }, { args }).catch((error) => console.log(tool, error.message.split("\\n")[0]))
    """)
    printed = subprocess.check_output(["node", "--input-type=module"], input=script, cwd=project.root, text=True)
    assert printed.splitlines() == [f"{tool} passgate refuses this edit." for tool in ("edit", "apply_patch")]


@pytest.mark.parametrize("target", ["cmake", "pypto", "paddle"])
def test_in_chinese_the_settings_say_so_and_have_chinese_comments(project, monkeypatch, target):
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    assert "已写入" in project("init", "--target", target, code=0).out
    text = project.read("passgate.yaml")
    assert yaml.safe_load(text)["language"] == "zh"
    assert "全部配置项" in text and not re.search(r"(?i)\bthe\b", text)


def test_a_users_settings_are_added_to(project):
    project.write("passgate.yaml", "pass: Mine")
    mine = {"hooks": [{"type": "command", "command": "echo 完"}]}
    file = project.write(".claude/settings.json", "")
    file.write_text(json.dumps({"model": "m", "hooks": {"Stop": [mine]}}, indent=1), "utf-8-sig", newline="\r\n")
    file.chmod(0o600)
    server = project.write(".mcp.json", '{"mcpServers":{"passgate":{"command":"mine"}}}').read_text()
    project.write(".codex/config.toml", "# Mine.\nmodel = 'm'")
    install(project, *EVERYTHING, code=0)
    settings = json.loads(file.read_bytes())
    assert (settings["model"], settings["hooks"]["Stop"][0], len(settings["hooks"]["Stop"])) == ("m", mine, 2)
    assert file.stat().st_mode & 0o777 == 0o600
    assert (project.read(".mcp.json"), project.read("passgate.yaml")) == (server, "pass: Mine")
    assert project.read(".codex/config.toml").startswith("# Mine.\nmodel = 'm'\n[mcp_servers.passgate]")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/settings.json", '{"hooks": {}, // a comment\n}'),
        (".claude/settings.json", '{"hooks": {"Stop": {}}}'),
        (".opencode/opencode.json", "{ // a comment\n}"),
        (".opencode/plugins/passgate.js", "// Mine."),
        (".codex/config.toml", "[mcp_servers.passgate]\ncommand = 'passgate'\nenv_vars = ['MINE']\n"),
        (".mcp.json", "[]"),
        (".mcp.json", '{"a": 1, "a": 2}'),
        (".codex/config.toml", "mcp_servers = {}"),
        (".claude/skills/passgate/SKILL.md", "Mine."),
        (".git/hooks/pre-commit", "#!/bin/sh\nmake lint\n"),
    ],
)
def test_what_cannot_be_added_to_is_left(project, name, text):
    project.write(name, text)
    assert list(install(project, *EVERYTHING, code=1).values()).count("left") == 1
    assert project.read(name) == text


def test_nothing_is_written_outside_the_repository(project):
    shared = Project(project.root.parent / "shared", git=False)
    project.git("config", "core.hooksPath", str(shared.root))
    (project.root / ".claude").symlink_to(shared.root)
    assert list(install(project, "--agent", "claude", "--git-hook", code=1).values()).count("left") == 3
    assert not contents(shared)


def test_a_managed_hook_is_left_and_a_free_hooks_path_is_used(project):
    project.git("config", "core.hooksPath", ".husky/_")
    managed = project.write(".husky/_/pre-commit", '. "$(dirname "$0")/h"')
    assert install(project, "--git-hook", code=1) == {"git hook": "left"}
    managed.unlink()
    install(project, "--git-hook", code=0)
    assert "exec passgate guard --staged" in managed.read_text()


def test_the_git_hook_stops_an_early_commit_in_a_linked_worktree(project):
    project.write("main.txt", "base\n")
    project.commit()
    project.git("worktree", "add", "-q", "../linked")
    linked = Project(project.root.parent / "linked", git=False)
    linked.start(EDIT, code=4)
    install(linked, "--git-hook", code=0)
    for each in (project, linked):
        each.write("main.txt", "early\n")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        linked.git("commit", "-am", "Too early")
    assert "The edit is not open" in refusal.value.stderr
    project.git("commit", "-am", "No run is open here")


def test_an_open_runs_source_and_settings_are_not_touched(project):
    project.write("main.txt", "base\n")
    project.write("CMakeLists.txt", "")
    project.write(".gitignore", ".claude/\n")
    open_edit(project)
    before = project.status()
    assert list(install(project, "--agent", "claude", code=3).values()) == ["added", "withheld", "added"]
    assert project.status() == before
    assert not (project.root / "passgate.yaml").exists()


@pytest.mark.parametrize(("typed", "code"), [("clod\nClaude\ny\n", 0), ("\n\n", 2), ("", 2)])
def test_a_terminal_is_asked(project, typed, code):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    terminal = mock.patch.multiple("sys", stdin=Terminal(typed), stdout=Terminal())
    with contextlib.chdir(project.root), terminal, mock.patch("signal.signal"):
        assert main(["init"]) == code
    assert [(project.root / name).exists() for name in (".mcp.json", ".git/hooks/pre-commit")] == [code == 0] * 2
