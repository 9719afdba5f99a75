"""Single moments at which a command must be safe to stop. KeyboardInterrupt stands for the kill."""

import os
from pathlib import Path
from unittest import mock

import pytest

from passgate.engine.source import worktree
from tests.hardening.model import FLOW


@pytest.fixture
def half_probed(project):
    """The probe's new file is gone, and its change to `main` is still there."""
    project.write("main", "base")
    project.start(FLOW, code=4)
    project.write("main", "probe")
    project.write("timer", "probe")
    project("submit", "probe", code=0)
    with mock.patch.object(worktree, "_swap_in", side_effect=KeyboardInterrupt):
        project("run", code=130)
    assert project.read("main") == "probe" and not (project.root / "timer").exists()
    return project


def test_the_rest_of_a_probe_is_taken_out_by_the_next_command(half_probed):
    assert "that is now done" in half_probed("run", code=4).err
    assert half_probed.read("main") == "base"
    half_probed.write("main", "probe")
    half_probed("run", code=3)
    assert half_probed.read("main") == "probe"


def test_what_was_edited_since_is_left_alone(half_probed):
    half_probed.write("main", "new work")
    assert "were edited since" in half_probed("run", code=3).err
    assert half_probed.read("main") == "new work"


def test_a_restart_takes_the_working_tree_as_it_is(half_probed):
    half_probed("run", "--restart", code=4)
    assert half_probed.read("main") == "probe"


def test_a_file_is_never_missing_or_half_written(project):
    project.write("main", "base")
    project.start(FLOW, code=4)
    project.write("main", "work")
    replace = Path.replace

    def stopping(draft, file):
        if file == project.root / "main":
            raise KeyboardInterrupt
        return replace(draft, file)

    with mock.patch.object(Path, "replace", stopping):
        project("revert", code=130)
    assert project.read("main") == "work"
    project("revert", code=0)
    assert project.read("main") == "base"
    assert {path.name for path in project.root.iterdir()} == {".git", ".passgate", "main"}


def test_damage_to_the_journal_stays_until_the_restart_is_on_the_record(project):
    project.write("main", "base")
    project.start(FLOW, code=4)
    journal = project.run_folder / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"outcome":"done"', '"outcome":"void"'))
    damaged = journal.read_bytes()
    with mock.patch.object(os, "fdatasync", side_effect=KeyboardInterrupt):
        project("run", "--restart", code=130)
    assert journal.read_bytes() == damaged
    project("run", "--restart", code=4)
