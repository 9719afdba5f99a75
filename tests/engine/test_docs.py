"""The examples in the docs work as they are printed."""

import contextlib
import re
from pathlib import Path

from passgate import task
from tests.engine.flows import CAUSE, CHAIN


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / "reference" / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_example_flow_with_its_settings_and_loop(repo):
    flow, settings, _, loop = blocks("flows.md", "yaml")
    repo.write("main.c", "int main(void) { return 0; }\n")
    repo.write("passgate.yaml", settings)
    repo.start(flow + loop, code=4)
    repo.note("cause", CAUSE)
    repo.write("check.sh", """#!/bin/sh\necho '{"failed": 0, "seconds": 1, "size": '$1'}'\n""").chmod(0o755)
    repo("submit", "fix", code=0)
    repo("run", "--strict", code=0)
    assert repo.receipts("check")[0]["facts"]["size"] == 2000


def test_the_example_task(repo, monkeypatch):
    module = repo.write("../site/documented_task.py", blocks("task-interface.md", "python")[0])
    repo.write("../site/mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    repo.write("../site/mine-1.dist-info/entry_points.txt", "[passgate.tasks]\ncount = documented_task\n")
    monkeypatch.syspath_prepend(module.parent)
    repo.start("steps: [{id: a, task: count, with: {file: main.txt}, expect: facts.lines == 1}]", code=0)


def test_each_name_of_the_task_interface_is_described():
    page = (Path(__file__).parents[2] / "docs/reference/task-interface.md").read_text()
    assert [name for name in task.__all__ if not re.search(rf"`{name}\b", page)] == []


def test_the_check_of_the_hash_chain(repo):
    repo.start(CHAIN, code=0)
    names = {}
    with contextlib.chdir(repo.run_folder):
        exec(blocks("run-format.md", "python")[0], names)
    assert names["previous"].decode() == repo("log", "--json").json["entries"][-1]["hash"]
