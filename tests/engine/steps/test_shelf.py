import shutil

import pytest

from tests.engine.flows import CAUSE, CHAIN, EDIT, open_edit


def on_disk(repo):
    paths = (path for path in repo.root.rglob("*") if not {".git", ".passgate"} & set(path.parts))
    return {
        str(path.relative_to(repo.root)): (
            str(path.readlink()) if path.is_symlink() else (path.read_bytes(), path.stat().st_mode & 0o100)
        )
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def users_git(repo):
    return (repo.root / ".git/index").read_bytes(), repo.git("rev-parse", "HEAD", "stash"), repo.git("branch")


@pytest.fixture
def busy(repo):
    """A repository with a stash, and staged, unstaged, untracked and ignored work."""
    for name in ("gone.txt", "tool.sh", "to_folder", "to_file/a", "to_link/a"):
        repo.write(name, f"{name}\n")
    repo.commit()
    repo.write("main.txt", "stashed\n")
    repo.git("stash", "-q")
    repo.write("other.txt", "staged\n")
    repo.git("add", "other.txt")
    for name in ("other.txt", "draft.txt", "ignored/keep", "../elsewhere/a", "../elsewhere/b"):
        repo.write(name, "the user's\n")
    return repo


def change_everything(repo):
    root = repo.root
    (root / "main.txt").write_bytes(b"crlf\r\nno newline")
    repo.write("new/deep/中 文.txt", "new\n")
    (root / "blob.bin").write_bytes(bytes(range(256)))
    (root / "link").symlink_to("./main.txt")
    (root / "tool.sh").chmod(0o755)
    for name in ("gone.txt", "draft.txt", "to_folder"):
        (root / name).unlink()
    repo.write("to_folder/a", "inside\n")
    for name in ("to_file", "to_link"):
        shutil.rmtree(root / name)
    repo.write("to_file", "a file now\n")
    (root / "to_link").symlink_to("../elsewhere")


def test_a_shelved_change_comes_back_whole_when_the_edit_opens(busy):
    base, git = on_disk(busy), users_git(busy)
    busy.start(EDIT, code=4)
    change_everything(busy)
    change = on_disk(busy)
    busy("shelve", code=0)
    assert on_disk(busy) == base
    busy.git("gc", "-q", "--prune=now")
    busy.note("cause", CAUSE)
    assert on_disk(busy) == change
    assert users_git(busy) == git
    assert busy.read("../elsewhere/a") == "the user's\n"


def test_revert_keeps_the_attempt_under_a_ref(busy):
    base, git = on_disk(busy), users_git(busy)
    open_edit(busy)
    change_everything(busy)
    reason = busy("shelve", "--json", code=3).reason
    ref = busy.follow(reason["command"] + " --json", code=0).json["ref"]
    assert (on_disk(busy), users_git(busy)) == (base, git)
    assert busy.git("show", f"{ref}:new/deep/中 文.txt") == "new\n"
    assert busy("revert", "--json", code=0).json["ref"] is None


def test_a_file_that_has_become_ignored_is_saved_before_it_is_written_over(busy):
    open_edit(busy)
    busy.write(".gitignore", "ignored/\ndraft.txt\n")
    busy.write("draft.txt", "hours of work\n")
    assert busy.git("show", busy("revert", "--json", code=0).json["ref"] + ":draft.txt") == "hours of work\n"


def test_ignored_files_in_the_way_are_not_deleted(busy):
    open_edit(busy)
    (busy.root / "gone.txt").unlink()
    busy.write("gone.txt/ignored/work", "precious\n")
    assert "a folder stands where a file must be put back" in busy("revert", code=2).err
    assert busy.read("gone.txt/ignored/work") == "precious\n"


def test_two_shelved_changes_to_one_file_are_merged(repo):
    repo.write("main.txt", "1\n2\n3\n4\n5\n")
    repo.start(EDIT, code=4)
    for text in ("one\n2\n3\n4\n5\n", "1\n2\n3\n4\nfive\n"):
        repo.write("main.txt", text)
        repo("shelve", code=0)
    repo.note("cause", CAUSE)
    assert repo.read("main.txt") == "one\n2\n3\n4\nfive\n"


def test_a_shelved_change_that_conflicts_stays_under_its_ref(repo):
    repo.start(EDIT, code=4)
    repo.write("main.txt", "early\n")
    ref = repo("shelve", "--json", code=0).json["ref"]
    repo.write("main.txt", "rebased\n")
    repo("run", "--restart", code=4)
    assert f"git show {ref}" in repo.note("cause", CAUSE).err
    assert repo.read("main.txt") == "rebased\n"
    assert "+early" in repo.git("show", ref)


def test_a_change_of_scope_cannot_be_shelved_and_says_what_can_be_done(repo):
    repo.start(EDIT, code=4)
    repo("run", "--set", "generated=other.txt", code=3)
    repo.follow(repo("shelve", "--json", code=3).reason["command"].split("`")[1], code=4)


def test_there_is_no_base_without_an_edit_or_after_the_end(repo):
    repo.start(CHAIN + "  - {id: sign, await: note}", code=4)
    assert "has no edit step" in repo("revert", code=2).err
    open_edit(repo)
    repo.write("main.txt", "mine\n")
    repo("abort", code=0)
    assert "has ended" in repo("revert", code=2).err
    assert repo.read("main.txt") == "mine\n"
