"""Runs outlive what git does to a working tree."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from passgate._util import files
from tests.engine.flows import CAUSE, CHAIN, EDIT
from tests.hardening.test_stored_runs import restore
from tests.support.project import Project


@pytest.mark.parametrize("command", ["clean -fdxq", "clean -ffdxq", "stash --all -q"])
def test_a_run_and_its_half_filled_form_stay(repo, command):
    repo.start(EDIT, code=4)
    form = repo.run_folder / "forms/cause-1.md"
    form.write_text(CAUSE)
    repo.git(*command.split())
    assert repo.states()["build"] == "done"
    if "stash" in command:
        repo.git("stash", "pop")
    assert (form.read_text(), repo.git("status", "-s")) == (CAUSE, "")
    repo("submit", "cause", code=0)


def test_a_step_may_clean(repo):
    repo.start(CHAIN.replace('cp "$PASSGATE_STEP_ONE', 'git clean -ffdxq; cp "$PASSGATE_STEP_ONE'), code=0)
    (folder,) = repo.root.glob(".passgate/runs/1-*")
    assert repo.git("status", "-s") == ""
    repo("verify", folder, code=0)


@pytest.mark.parametrize("kind", ["worktree", "submodule"])
def test_a_checkout_whose_git_folder_lies_elsewhere(repo, kind):
    if kind == "worktree":
        repo.git("worktree", "add", "-q", "../inner")
    else:
        repo.git("submodule", "add", "-q", str(repo.root), "inner")
    inner = Project(repo.root.parent / "inner" if kind == "worktree" else repo.root / "inner", git=False)
    inner.start(EDIT, code=4)
    inner.git("clean", "-ffdxq")
    if kind == "worktree":
        repo.git("worktree", "move", "../inner", "../moved")
        inner = Project(repo.root.parent / "moved", git=False)
    assert Project(inner.run_folder / "forms", git=False).status()["state"] == "waiting"
    inner("guard", inner.run_folder / "journal.jsonl", code=3)
    assert "there is no run" in repo("status", code=2).err


@pytest.mark.parametrize("another_disk", [False, True])
def test_a_look_protects_a_stored_run(project, monkeypatch, another_disk):
    restore(project, "finished")
    rename = Path.rename

    def within_a_disk(path, to):
        if another_disk and (".git" in path.parts) != (".git" in to.parts):
            raise OSError(errno.EXDEV, "another disk")
        return rename(path, to)

    monkeypatch.setattr(Path, "rename", within_a_disk)
    project.status()
    project.git("clean", "-ffdxq")
    project("verify", code=0)


def test_a_reader_moves_nothing(project, monkeypatch):
    restore(project, "finished")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    project("verify", code=0)
    assert not (project.root / ".git/passgate").exists()


def test_a_stored_run_is_not_moved_while_it_is_written(project):
    (folder,) = restore(project, "waiting").root.glob(".passgate/runs/*")
    with files.locked(folder / "lock", "", print):
        assert project.status()["state"] == "running" and folder.resolve() == folder
    assert project.status()["state"] == "waiting" and ".git" in folder.resolve().parts


def test_a_committed_run_stays_beside_new_ones(project):
    restore(project, "finished").git("add", "-f", ".passgate/runs")
    project.commit()
    project.start(CHAIN, code=0)
    assert project.git("status", "-s") == ""
    project.git("clean", "-ffdxq")
    assert len(project("runs", "--json").json["runs"]) == 2 and (project.run_folder / "flow.json").exists()


def test_an_older_copy_does_not_replace_the_run(repo, tmp_path):
    repo.start(EDIT, code=4)
    shutil.copytree(repo.root / ".passgate", tmp_path / "backup")
    repo.note("cause", CAUSE)
    repo.git("clean", "-fdxq")
    shutil.copytree(tmp_path / "backup", repo.root / ".passgate")
    assert repo.status()["next"] == "fix"


def test_a_link_of_the_users_own_is_followed(repo, tmp_path):
    (tmp_path / "disk").mkdir()
    (repo.root / ".passgate").mkdir()
    (repo.root / ".passgate/runs").symlink_to(tmp_path / "disk")
    repo.start(CHAIN, code=0)
    assert len(list(tmp_path.glob("disk/*/journal.jsonl"))) == 1
