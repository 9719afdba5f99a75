"""`run --restart` after other people's commits have come in, and submodules that have moved."""

import subprocess

import pytest

from tests.engine.flows import CAUSE, CHAIN, EDIT, ROUNDS, open_edit, play_round
from tests.support.project import Project

LINES = "1\n2\n3\n4\n5\n"
EDITED = LINES.replace("1", "one")


@pytest.fixture
def upstream(repo):
    """Commits files in another clone, which the repository then fetches."""
    repo.write("main.txt", LINES)
    repo.commit()
    repo.git("clone", "-q", ".", "../up")
    up = Project(repo.root.parent / "up", git=False)
    repo.git("remote", "add", "up", str(up.root))

    def commit(name, text):
        up.write(name, text)
        up.commit()
        repo.git("fetch", "-q", "up")

    return commit


def baseline(repo):
    return (repo.evidence("build") / "app").read_text()


@pytest.mark.parametrize(
    ("submitted", "committed", "command"),
    [
        (True, True, "rebase up/main"),
        (False, True, "pull --rebase up main"),
        (True, False, "rebase --autostash up/main"),
        (False, False, "pull --ff-only up main"),
        (False, True, "merge --no-edit up/main"),
    ],
)
def test_the_edit_and_the_note_are_carried_over(repo, upstream, submitted, committed, command):
    repo.write("draft.txt", "part of the base\n")
    open_edit(repo)
    repo.write("main.txt", EDITED)
    if submitted:
        repo("submit", "fix", code=0)
    if committed:
        repo.commit()
    upstream("other.txt", "theirs\n")
    repo.git(*command.split())
    status = repo.git("status", "-s")
    assert repo("run", "--restart", "--json", code=4).json["next"] == "fix"
    assert (baseline(repo), repo.read("main.txt"), repo.git("status", "-s")) == (LINES, EDITED, status)
    repo("submit", "fix", code=0)
    assert repo.receipts("fix")[-1]["facts"]["files"] == ["main.txt"]


def test_a_conflict_is_resolved_in_git_and_the_note_is_read_again(repo, upstream):
    open_edit(repo)
    repo.write("main.txt", EDITED)
    repo.commit()
    upstream("main.txt", theirs := LINES.replace("1", "uno"))
    with pytest.raises(subprocess.CalledProcessError):
        repo.git("rebase", "up/main")
    assert "git rebase --continue" in repo("run", "--restart", "--json", code=3).reason["command"]
    repo.write("main.txt", resolved := LINES.replace("1", "uno one"))
    repo.commit()
    repo.git("rebase", "--continue")
    assert repo("run", "--restart", "--json", code=4).json["next"] == "cause"
    assert baseline(repo) == theirs

    repo.git("checkout", ".")
    upstream("other.txt", "again\n")
    repo.git("rebase", "up/main")
    repo("run", "--restart", code=4)
    assert baseline(repo) == theirs
    repo("submit", "cause", code=0)
    assert (repo.read("main.txt"), (repo.evidence("cause") / "note.md").read_text()) == (resolved, CAUSE)


def test_accepted_rounds_stay_out_of_the_new_base(repo, upstream):
    repo.start(ROUNDS, "--set", "goal=9", code=4)
    play_round(repo, LINES + "6\n", code=4)
    repo.commit()
    upstream("other.txt", "theirs\n")
    repo.git("rebase", "up/main")
    repo("run", "--restart", code=4)
    assert ((repo.evidence("profile") / "seen").read_text(), repo.read("main.txt")) == (LINES, LINES + "6\n")


def test_a_note_that_names_a_changed_file_is_not_kept_unread(repo, upstream):
    repo.start(EDIT, code=4)
    repo.note("cause", "## Cause\nSee other.txt.\n")
    upstream("other.txt", "theirs\n")
    repo.git("rebase", "up/main")
    assert repo("run", "--restart", "--json", code=4).json["next"] == "cause"


def test_without_a_reflog_the_submitted_edit_is_carried(repo, upstream):
    open_edit(repo)
    repo.write("main.txt", EDITED)
    repo("submit", "fix", code=0)
    repo.commit()
    upstream("other.txt", "theirs\n")
    repo.git("rebase", "up/main")
    repo.git("reflog", "expire", "--expire=all", "--all")
    repo("run", "--restart", code=4)
    assert (baseline(repo), repo.read("main.txt")) == (LINES, EDITED)


def test_with_no_rebase_a_committed_edit_becomes_the_base(repo):
    open_edit(repo)
    repo.write("main.txt", EDITED)
    repo("submit", "fix", code=0)
    repo.commit()
    assert "main.txt" in repo("run", "--restart", code=4).err
    assert baseline(repo) == EDITED


@pytest.mark.parametrize("on_record", [True, False])
def test_verify_sees_a_moved_submodule_that_is_not_checked_out(repo, on_record):
    def point_at(commit):
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit * 40},lib")
        repo.git("commit", "-qm", "lib")

    point_at("1")
    with pytest.MonkeyPatch.context() as patch:
        if not on_record:
            patch.setattr("passgate.engine.source.snapshots.Source.submodules", lambda *_: None)
        repo.start(CHAIN, code=0)
    repo("export", "-o", "../run.zip", code=0)
    point_at("2")
    for what in ([], ["../run.zip"]):
        repo("verify", *what, "--commit", "HEAD~", code=0)
        for where in ([], ["--commit", "HEAD"]):
            assert repo("verify", *what, *where, "--json", code=3).reason["files"] == ["lib"]
