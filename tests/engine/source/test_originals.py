"""What is set aside comes back with the same bytes and modes, and nothing else is moved."""

import pytest

from tests.engine.flows import CAUSE, EDIT, ROUNDS, open_edit, play_round
from tests.hardening.test_stored_runs import restore

PROBE = "steps: [{id: probe, await: probe}, {id: look, run: 'true', with_probe: true}, {id: fix, await: edit}]"


def on_disk(repo):
    paths = (path for path in repo.root.rglob("*") if not {".git", ".passgate"} & set(path.parts))
    return {path: (path.is_file() and path.read_bytes(), oct(path.stat().st_mode)) for path in paths}


def put(repo, name, data, mode=0o644):
    file = repo.write(name, "")
    file.write_bytes(data)
    file.chmod(mode)


@pytest.fixture
def filtered(repo):
    repo.git("config", "filter.strip.clean", "sed /^OUT/d")
    repo.write(".gitattributes", "*.nb filter=strip\n*.c text\n")
    put(repo, "old.nb", b"code\nOUT of the base\n", 0o640)
    put(repo, "mixed.c", b"a\r\nb\n")
    put(repo, "closed/key", b"k\n", 0o600)
    (repo.root / "closed").chmod(0o710)
    repo.commit()
    return repo


def change(repo):
    put(repo, "old.nb", b"other code\nOUT of the change\n", 0o600)
    put(repo, "mixed.c", b"a\r\nb\nc\r\n", 0o664)
    put(repo, "keys/deep/new.nb", b"code\nOUT new\n", 0o400)
    (repo.root / "keys").chmod(0o700)
    (repo.root / "closed/key").unlink()
    (repo.root / "closed").rmdir()
    return on_disk(repo)


def test_shelve_and_revert_keep_both_sides_whole(filtered):
    base = on_disk(filtered)
    filtered.start(EDIT, code=4)
    changed = change(filtered)
    filtered("shelve", code=0)
    assert on_disk(filtered) == base
    filtered.git("gc", "-q", "--prune=now")
    filtered.git("clean", "-fdxq")
    filtered.note("cause", CAUSE)
    assert on_disk(filtered) == changed
    command = filtered("revert", code=0).out.partition("as it was: ")[2].splitlines()[0]
    assert on_disk(filtered) == base
    filtered("abort", code=0)
    filtered.follow(command, code=0)
    assert on_disk(filtered) == changed
    assert "OUT" not in filtered.git("log", "--all", "-p")


def test_a_probe_leaves_the_base_whole(filtered):
    base = on_disk(filtered)
    filtered.start(PROBE, code=4)
    changed = change(filtered)
    filtered("submit", "probe", code=0)
    filtered("run", code=4)
    assert on_disk(filtered) == base
    filtered("revert", "--undo", code=0)
    assert on_disk(filtered) == changed


def test_an_accepted_candidate_is_a_whole_base_too(filtered):
    filtered.start(ROUNDS, code=4)
    filtered.note("cause", CAUSE)
    change(filtered)
    play_round(filtered, "1\n2\n", code=4)
    accepted = on_disk(filtered)
    put(filtered, "old.nb", b"third\n")
    filtered("revert", code=0)
    assert on_disk(filtered) == accepted


def test_output_that_was_made_while_a_change_was_shelved_is_not_written_over(filtered):
    filtered.start(EDIT, code=4)
    put(filtered, "old.nb", b"early\nOUT early\n")
    filtered("shelve", code=0)
    put(filtered, "old.nb", b"code\nOUT later\n")
    result = filtered.follow(filtered.note("cause", CAUSE).err.partition("by hand: ")[2].splitlines()[0], code=0)
    assert "Resolve the conflicts" in result.out
    assert {"OUT early", "OUT later", "======="} <= set(filtered.read("old.nb").splitlines())


def test_a_file_that_was_closed_while_a_change_was_shelved_stays_closed(repo):
    repo.start(EDIT, code=4)
    repo.write("main.txt", "early\n")
    repo("shelve", code=0)
    (file := repo.root / "main.txt").chmod(0o600)
    repo.note("cause", CAUSE)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("early\n", 0o600)


def test_a_binary_file_in_conflict_is_put_beside_the_present_one(repo):
    open_edit(repo)
    repo.write("main.txt", "\0first")
    repo("revert", code=0)
    repo.write("main.txt", "\0second")
    assert repo("revert", "--undo", "--json", code=0).json["conflicts"] == ["main.txt"]
    assert (repo.read("main.txt"), repo.read("main.txt.saved.orig")) == ("\0second", "\0first")
    assert "It has: reverted-" in repo("revert", "--undo=absent", code=2).err


@pytest.mark.parametrize("staged", [False, True])
def test_what_was_ignored_is_never_moved(repo, staged):
    repo.write(".gitignore", "ignored/\n*.env\n")
    repo.commit()
    names = ("ignored/data", "only/a.env", "ignored/clone/file")
    for name in names:
        repo.write(name, "precious\n")
    repo.git("-C", "ignored/clone", "init", "-q")
    repo.git("-C", "ignored/clone", "add", "file")
    open_edit(repo)
    repo.write(".gitignore", "*.o\n")
    repo.write("only/new.c", "source\n")
    if staged:
        repo.git("add", "only")
    else:
        repo("submit", "fix", code=0)
        assert "precious" not in (repo.evidence("fix") / "change.diff").read_text()
    assert repo("revert", "--json", code=0).json["files"] == [".gitignore", "only/new.c"]
    assert [repo.read(name) for name in names] == ["precious\n"] * 3
    assert "precious" not in repo.git("log", "--all", "-p") and repo.git("status", "-s") == ""


def test_a_stored_run_moves_nothing_that_its_base_ignores(repo):
    repo.write("ignored/data", "precious\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("passgate.engine.source.snapshots.Source.note_ignored", lambda self: "")
        open_edit(repo)
    repo.write(".gitignore", "*.o\n")
    assert repo("revert", "--json", code=0).json["files"] == [".gitignore"]
    assert repo.read("ignored/data") == "precious\n"


def test_a_stored_run_widens_no_mode(project):
    restore(project, "waiting")
    put(project, "main.txt", b"early\n", 0o600)
    project("shelve", code=0)
    assert (project.root / "main.txt").stat().st_mode & 0o777 == 0o600


def test_a_staged_probe_leaves_the_index_and_earlier_staging_stays(repo):
    repo.write("other.txt", "staged before\n")
    repo.git("add", "other.txt")
    repo.write("other.txt", "unstaged before\n")
    index = repo.git("ls-files", "--stage")
    repo.start(PROBE, code=4)
    for name in ("main.txt", "timer.txt", "other.txt"):
        repo.write(name, "probe\n")
    repo.git("add", "main.txt", "timer.txt")
    repo.write("main.txt", "a better probe\n")
    repo("submit", "probe", code=0)
    repo("run", code=4)
    assert repo.git("ls-files", "--stage") == index
    (ref,) = repo.git("for-each-ref", "--format=%(refname)", "refs/passgate/*/*-staged").split()
    assert repo.git("show", f"{ref}:main.txt") == "probe\n"
