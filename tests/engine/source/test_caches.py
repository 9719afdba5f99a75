"""A cache may change how long an answer takes, and nothing else."""

import os
import random
import shutil

import pytest

from passgate.engine.source import digests, snapshots
from passgate.engine.source.digests import Digests
from passgate.engine.source.scope import Scope
from passgate.engine.source.snapshots import Source
from tests.support.project import wait_for

NAMES = ["a", "b", "a/a", "a/b", "a/a/a", "b/中 文", "b/a\tb", ".GIT/a"]


@pytest.fixture(autouse=True)
def _every_file_is_cached(monkeypatch):
    """The tests' own writes lie further apart than a tick of the file clock, as git runs between them."""
    monkeypatch.setattr(digests, "TICK_NS", -(10**9))


def clear(path):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def disturb(root, chance):
    """One random change to the files under a folder."""
    path = root / chance.choice(NAMES)
    for parent in reversed(path.parents[: len(path.relative_to(root).parts) - 1]):
        if parent.is_symlink() or not parent.is_dir():
            clear(parent)
            parent.mkdir()
    action = chance.choice(["write", "write", "write", "delete", "link", "chmod"])
    if action in ("write", "chmod") and path.is_file() and not path.is_symlink():
        before = path.stat()
        while path.stat().st_ctime_ns == before.st_ctime_ns:
            path.write_text(str(chance.randrange(10))) if action == "write" else path.chmod(before.st_mode ^ 0o100)
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return
    clear(path)
    if action != "delete":
        path.symlink_to(chance.choice("ab")) if action == "link" else path.write_text("0")


def test_a_cached_snapshot_is_the_one_that_reading_everything_gives(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_FEW_FILES", 0)
    # This file's short tick would make a new index count as a second old. The next test covers that, with a real tick.
    monkeypatch.setattr(snapshots, "_old_index", lambda root: None)
    chance, scope, trees = random.Random(1), Scope(), set()
    for _ in range(35):
        for _ in range(chance.randint(1, 2)):
            disturb(repo.root, chance)
        if chance.random() < 0.2:
            repo.git("add", "-A", ":!.GIT")
        if chance.random() < 0.2:
            scope = Scope(generated=chance.choice([[], ["/b"], ["a/a"]]))
        cached, whole = Source(repo.root, tmp_path / "cache"), Source(repo.root, tmp_path / "absent/cache")
        trees.add(tree := cached.snapshot(scope))
        assert (tree, cached.paths) == (whole.snapshot(scope), whole.paths)
    assert len(trees) > 12


def test_gits_own_check_stands_in_only_where_it_cannot_miss(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_FEW_FILES", 0)
    monkeypatch.setattr(digests, "TICK_NS", 20_000_000)
    for name in ("a/a/a", "a/b", "b/中 文", "missed", "assumed", "nested/a"):
        os.utime(repo.write(name, "0"), (1, 1))
    repo.git("init", "-q", "nested")
    repo.git("add", "-A", ":!nested")
    repo.git("update-index", "--assume-unchanged", "assumed")
    for setting in (("core.trustctime", "false"), ("core.checkStat", "minimal")):
        repo.git("config", *setting)
    chance = random.Random(2)

    def check():
        cached, whole = Source(repo.root, tmp_path / "cache"), Source(repo.root, tmp_path / "absent/cache")
        assert cached.snapshot(Scope()) == whole.snapshot(Scope())

    def rewrite(name):
        os.utime(repo.write(name, str(1 + int(repo.read(name)))), (1, 1))
        check()

    check()
    rewrite("missed")
    wait_for(lambda: snapshots._old_index(repo.root))
    check()
    assert digests.load_cache(tmp_path / "cache")["index_stamp"] in digests.load_cache(tmp_path / "cache.tracked")
    for name in ("a/b", "a/b", "missed", "assumed", "nested/a"):
        rewrite(name)
    (repo.root / "b").rename(repo.root / "away")
    check()
    (repo.root / "away").rename(repo.root / "b")
    for _ in range(12):
        check()
        disturb(repo.root, chance)


def test_a_cached_folder_is_the_one_that_reading_everything_gives(tmp_path):
    chance, folder = random.Random(1), tmp_path / "evidence"
    folder.mkdir()
    for _ in range(150):
        newest = max(path.lstat().st_ctime_ns for path in (folder, *folder.rglob("*")))
        while (tmp_path / "clock").touch() or (tmp_path / "clock").stat().st_ctime_ns <= newest:
            pass
        disturb(folder, chance)
        cached = Digests(tmp_path / "cache")
        assert cached.folder(folder) == Digests().folder(folder)
        cached.save()


def test_a_cache_with_any_byte_changed_or_cut_short_is_not_used(tmp_path):
    file = tmp_path / "cache"
    digests.save_cache(file, {"tree": "abc"})
    assert digests.load_cache(file) == {"tree": "abc"}
    data = file.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            file.write_bytes(damaged)
            assert digests.load_cache(file) == {}


@pytest.mark.parametrize(
    "change",
    [
        lambda repo: repo.git("config", "core.autocrlf", "input"),
        lambda repo: repo.write(".gitattributes", "* text\n"),
        lambda repo: repo.write(".git/info/attributes", "* text\n"),
    ],
    ids=["config", "attributes", "private attributes"],
)
def test_files_are_read_again_when_git_would_read_them_otherwise(repo, tmp_path, change):
    (repo.root / "new.txt").write_bytes(b"a\r\n")
    scope = Scope(source=["*.txt"])
    before = Source(repo.root, tmp_path / "cache").snapshot(scope)
    change(repo)
    after = Source(repo.root, tmp_path / "cache").snapshot(scope)
    assert before != after == Source(repo.root, tmp_path / "other").snapshot(scope)


@pytest.mark.parametrize("few_files", [0, 2000], ids=["patched", "written whole"])
def test_a_link_in_the_place_of_a_sparse_folder_is_source(repo, monkeypatch, few_files):
    monkeypatch.setattr("passgate.engine.source.snapshots._FEW_FILES", few_files)
    repo.write("out/b.c", "b\n")
    repo.commit()
    repo.git("sparse-checkout", "set", "in")
    repo.start("steps: [{id: cause, await: note}, {id: fix, await: edit}]", code=4)
    (repo.root / "out").symlink_to("../elsewhere")
    assert repo.status()["reasons"][0]["files"] == ["out", "out/b.c"]
    (repo.root / "out").unlink()
    assert repo.status()["state"] == "waiting"
