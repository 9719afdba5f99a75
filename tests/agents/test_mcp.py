"""The SDK's own client, over stdio."""

import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from passgate.agents import mcp_evidence as evidence
from passgate.demos.demo import make_repository
from passgate.demos.pass_perf import PREPARED, SUBJECT
from passgate.errors import InputError
from tests.engine.flows import CAUSE, EDIT, HELD
from tests.support import project as without_prefect
from tests.support.project import Project, is_alive, wait_for

QUICK = ["-c", f"from passgate.agents.mcp_server import serve; serve({[sys.executable, without_prefect.__file__]})"]


@pytest.fixture
def repo(project):
    project.write("main.txt", "base\n")
    project.commit()
    return project


@asynccontextmanager
async def agent(root, args=QUICK):
    server = StdioServerParameters(command=sys.executable, args=args, cwd=root, env=dict(os.environ))
    async with Client(server) as client:

        async def call(tool, code, **arguments):
            """With no code, the first answer; else the last, which must have that exit code."""
            result = await client.call_tool(tool, arguments)
            assert result.structured_content, result
            while code is not None and "job" in result.structured_content:
                result = await client.call_tool("wait", {"job": result.structured_content["job"]})
            assert result.structured_content.get("exit_code") == code, result.structured_content
            assert result.is_error == (code not in (None, 0, 4))
            return result.structured_content

        yield call


def test_a_client_drives_a_flow_and_is_refused_as_the_command_line_is(repo):
    async def drive():
        async with agent(repo.root) as call:
            assert (await call("start", 4, flow=str(repo.write("../flow.yaml", EDIT))))["next"] == "cause"
            refusal = await call("run", 3, step="check")
            assert refusal["reasons"] == repo("run", "--step", "check", "--json", code=3).json["reasons"]
            assert "Cause" in (await call("submit", 3, step="cause", note="No heading."))["reasons"][0]["message"]
            assert "KiB" in (await call("submit", 2, step="cause", note=CAUSE * 100_000))["error"]
            assert "no run '--restart'" in (await call("run", 2, run="--restart"))["error"]
            assert "NUL" in (await call("guard", 2, paths=["a\0"]))["error"]
            accepted = await call("submit", 0, step="cause", note=CAUSE + "循环\n")
            assert (accepted["state"], accepted["next"], accepted["command"]) == ("waiting", "fix", "passgate next")
            assert "steps" not in accepted
            assert (await call("status", 0))["steps"] == repo.status()["steps"]
            note = await call("read_evidence", 0, path=str(repo.evidence("cause") / "note.md"))
            assert note["text"] == CAUSE + "循环\n"
            await call("read_evidence", 2, path="../../../main.txt")
            repo.write("main.txt", "fixed\n")
            await call("submit", 0, step="fix")
            assert (await call("run", 4))["next"] == "sign"

    anyio.run(drive)


@pytest.mark.parametrize(
    "ending", ["leaves", *(pytest.param(how, marks=pytest.mark.real) for how in ("interrupts", "is killed"))]
)
def test_a_long_step_blocks_nothing_and_does_not_outlive_the_server(repo, ending):
    hold, pids = repo.write("../hold", ""), repo.root.parent / "pids"

    def parent(pid):
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])

    async def drive():
        async with agent(repo.root) as call:
            started = await call("start", None, flow=str(repo.write("../flow.yaml", HELD)), wait_seconds=0)
            assert started["state"] == "running"
            wait_for(pids.exists)
            async with anyio.create_task_group() as group:
                group.start_soon(lambda: call("wait", None, wait_seconds=600))
                assert (await call("status", 0))["state"] == "running"
                group.cancel_scope.cancel()
            assert "> two" in (await call("wait", None, wait_seconds=0))["progress"]
            command = parent(pids.read_text().split()[1])
            if ending == "interrupts":
                await call("interrupt", 130)
                await call("wait", 2)
                assert (await call("runs", 0))["runs"][0]["state"] == "ready"
            elif ending == "is killed":
                assert parent(parent(command)) == os.getpid()
                os.kill(parent(command), signal.SIGKILL)
            return command

    command = anyio.run(drive)
    wait_for(lambda: not any(map(is_alive, [command, *pids.read_text().split()])))
    hold.unlink()
    repo("run", code=0)
    assert repo.taken() == ["one", "two", "three"]


def test_replies_follow_the_language_and_a_login_that_arrives_empty_is_unset(repo, monkeypatch):
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    monkeypatch.setenv("MY_TOKEN", "")
    flow = repo.write("../flow.yaml", 'steps:\n- id: look\n  run: test -z "${MY_TOKEN+set}"')

    async def drive():
        async with agent(repo.root) as call:
            assert (await call("start", 0, flow=str(flow)))["command"].startswith("passgate verify")
            assert "不是文件" in (await call("read_evidence", 2, path="steps"))["error"]

    anyio.run(drive)


@pytest.fixture
def folder(repo, monkeypatch):
    repo.start(EDIT, code=4)
    monkeypatch.chdir(repo.root)
    return repo.run_folder


def test_pages_join_up_to_the_file_whatever_their_size(folder):
    text = "a调度𠮷é\n" * 9
    (folder / "long.txt").write_text(text)
    for limit in range(4, 12):
        pages = [evidence.page(None, "long.txt", 0, limit)]
        while pages[-1]["next_offset"]:
            pages.append(evidence.page(None, "long.txt", pages[-1]["next_offset"], limit))
        assert "".join(page["text"] for page in pages) == text
    assert evidence.page(None, "long.txt", -3)["text"] == "é\n"


def test_a_listing_is_paged(folder):
    for number in range(evidence.PAGE_ENTRIES + 1):
        (folder / "steps" / f"x{number:03}").touch()
    first = evidence.listing(None, "steps", 0)
    last = evidence.listing(None, "steps", first["next_offset"])
    assert first["entries"][0] == {"name": "001-build/"}
    assert ([entry["name"] for entry in last["entries"]], last["next_offset"]) == (["x199", "x200"], None)


def test_only_the_runs_own_text_files_are_read(repo, folder):
    (folder / "link").symlink_to(repo.root)
    (folder / "binary").write_bytes(b"\x7fELF\0")
    os.mkfifo(folder / "pipe")
    for name in ("link/main.txt", str(repo.root / "main.txt"), "../../README", "binary", "pipe", "steps", "absent"):
        with pytest.raises(InputError):
            evidence.page(None, name)
    with pytest.raises(InputError):
        evidence.listing(None, "link", 0)
    (repo.root / "journal.jsonl").write_bytes((folder / "journal.jsonl").read_bytes())
    with pytest.raises(InputError, match="not a run of"):
        evidence.page(".", "main.txt")


@pytest.mark.real
def test_a_client_drives_the_demo_compiler_to_its_report(tmp_path, prefect_home):
    repo = Project(make_repository(tmp_path / "minigraph", SUBJECT), git=False)

    async def drive():
        async with agent(tmp_path, ["-m", "passgate", "mcp", "--dir", str(repo.root)]) as call:

            async def submit(step, name, code=0):
                return await call("submit", code, step=step, note=(PREPARED / name).read_text())

            await call("doctor", 0, flow="pass-perf")
            assert (await call("start", None, flow="pass-perf", wait_seconds=1))["state"] == "running"
            assert (await call("wait", 4))["next"] == "understand"

            await call("guard", 3, paths=["CMakeLists.txt"])
            await call("report", 3)
            await call("verify", 3)
            await call("skip", 3, step="analysis", reason="In a hurry.")
            await call("run", 3, step="report")
            repo.git("apply", PREPARED / "1-wrong.patch")
            assert (await submit("edit", "edit-1.md", 3))["reasons"][0]["rule"] == "source"
            await call("shelve", 0)

            await submit("understand", "understand.md")
            todo = await call("next", 0)
            assert todo["form_text"]
            assert (await call("read_evidence", 0, path=todo["evidence"][0]))["text"]
            await submit("analysis", "analysis-1.md")
            tried = await call("try", 1)
            assert (await call("list_evidence", 0, folder=tried["steps"][-1]["dir"]))["entries"]
            await submit("edit", "edit-1.md")
            assert (await call("run", 4))["next"] == "edit"
            await call("revert", 0)

            repo.git("apply", PREPARED / "2-first.patch")
            await submit("edit", "edit-2.md")
            assert (await call("run", 4))["next"] == "analysis"
            await submit("analysis", "analysis-2.md")
            repo.git("apply", PREPARED / "4-second.patch")
            await submit("edit", "edit-4.md")
            assert (await call("run", 0))["state"] == "done"

            assert "MemorySchedule" in (await call("report", 0))["text"]
            repo.commit()
            assert (await call("verify", 0, commit="HEAD"))["verdict"] == "pass"

    anyio.run(drive)
