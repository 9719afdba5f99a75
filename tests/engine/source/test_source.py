import shutil

import pytest

from passgate._util.globs import matcher
from passgate.engine.source import snapshots
from tests.engine.flows import CAUSE, CHAIN, EDIT, PAUSED_CHAIN, open_edit
from tests.support.project import Project


def changed(project):
    return [name for reason in project.status()["reasons"] for name in reason["files"]]


def test_a_change_before_the_edit_opens_is_refused_and_nothing_runs(repo):
    repo.start(EDIT, code=4)
    repo.write("main.txt", "early\n")
    for result in (repo("run", "--json", code=3), repo.note("cause", CAUSE, code=3), repo("submit", "fix", "--json")):
        assert (result.code, result.reason["rule"], result.reason["files"]) == (3, "source", ["main.txt"])
        assert result.json["reasons"] == repo.status()["reasons"] == repo("next", "--json").json["reasons"]
    assert repo.taken() == ["build"]


def test_a_restart_takes_the_change_as_a_new_base_on_the_record(repo):
    repo.start(EDIT, code=4)
    repo.write("main.txt", "rebased\n")
    repo("run", "--restart", code=4)
    assert (repo.evidence("build") / "app").read_text() == "rebased\n"
    assert [e["changed"] for e in repo("log", "--json").json["entries"] if e["kind"] == "restart"] == [["main.txt"]]


def test_a_restart_takes_its_base_under_the_new_settings(repo):
    repo.start(EDIT, code=4)
    repo("run", "--restart", "--set", "generated=other.txt", code=4)
    repo.write("other.txt", "generated\n")
    assert repo.status()["state"] == "waiting"


@pytest.mark.parametrize("mistake", [["--set", "target=absent"], ["--step", "absent"]])
def test_a_mistyped_restart_discards_nothing(repo, mistake):
    repo.start(EDIT, code=4)
    repo("run", "--restart", *mistake, code=2)
    assert repo.states()["build"] == "done"


def test_a_change_after_the_edit_was_submitted_opens_it_again(repo):
    open_edit(repo)
    repo.write("main.txt", "first\n")
    assert repo.states()["build"] == "done"
    repo("submit", "fix", code=0)
    repo("run", code=4)
    repo.write("main.txt", "second\n")
    assert repo.states() == {"build": "done", "cause": "done", "fix": "waiting", "check": "stale", "sign": "pending"}
    repo("run", "--step", "check", code=3)
    repo.follow(repo.status()["reasons"][0]["command"], code=0)
    repo("run", code=4)
    assert repo.taken() == ["build", "cause", "fix", "check", "fix", "check"]


def test_without_an_edit_step_a_change_stales_and_undoing_it_heals(repo):
    repo.start(PAUSED_CHAIN, code=4)
    repo.write("main.txt", "changed\n")
    assert repo.states() == {"one": "stale", "two": "stale", "three": "stale", "sign": "pending"}
    repo.write("main.txt", "base\n")
    assert repo.states()["three"] == "done"


def test_a_finished_run_stays_a_record(repo):
    repo.start(CHAIN, code=0)
    repo.write("main.txt", "later\n")
    result = repo("run", "--json", code=0).json
    assert (result["state"], result["source_changed"], len(repo.taken())) == ("done", True, 3)
    repo("run", "--restart", code=2)


def test_what_is_not_source(repo):
    repo.write("untracked.txt", "there from the start\n")
    repo.start(EDIT, "--set", "generated=logs/ *.o", code=4)
    for name in ("ignored/a", "main.txt~", ".main.txt.swp", "logs/a.log", "src/a.o", "passgate.yaml"):
        repo.write(name, "# nothing\n")
    (repo.root / "main.txt").touch()
    repo.commit()
    repo.git("checkout", "-q", "-b", "topic")
    assert repo.status()["state"] == "waiting"


def test_what_is_source(repo):
    repo.start(EDIT, code=4)
    odd = ['a "b"\\\n.txt', "中文.txt"]
    for name in odd:
        repo.write(name, "new\n")
    (repo.root / "other.txt").unlink()
    (repo.root / "main.txt").chmod(0o755)
    (repo.root / "link").symlink_to("nowhere")
    assert set(changed(repo)) == {*odd, "other.txt", "main.txt", "link"}


def test_the_source_can_be_narrowed_but_not_to_nothing(repo):
    assert "matches no file" in repo.start(EDIT, "--set", "source=scr/", code=2).err
    assert "bad character range" in repo.start(EDIT, "--set", "source=[z-a].txt", code=2).err
    repo.start(EDIT, "--set", "source=main.*", code=4)
    repo.write("other.txt", "changed\n")
    repo.write("main.txt", "changed\n")
    assert changed(repo) == ["main.txt"]


@pytest.mark.parametrize(
    ("glob", "yes", "no"),
    [
        ("logs/", "a/logs/x", "logs"),
        ("/logs", "logs/x", "a/logs/x"),
        ("./src/*.c", "src/a.c", "src/deep/a.c"),
        ("src/**/*.[ch]", "src/a/b/c.h", "src/a.o"),
        ("a+b?.txt", "a+b1.txt", "aab1.txt"),
    ],
)
def test_globs(glob, yes, no):
    assert matcher([glob]).search(yes) and matcher(["."]).search(no)
    assert not matcher([glob]).search(no)


@pytest.mark.parametrize("flow", [PAUSED_CHAIN, EDIT], ids=["no edit", "before the edit"])
def test_a_step_that_changes_the_source_is_void(repo, flow):
    result = repo.start(flow.replace("cp main.txt", "touch stray.o; cp main.txt"), "--json", code=3)
    assert "the attempt is void: stray.o" in result.reason["message"]
    repo("run", "--set", "generated=*.o", code=4)


def test_a_void_attempt_is_no_success_when_it_stales_earlier_steps(repo):
    repo.start("steps: [{id: one, run: 'test -e ../go'}, {id: two, run: touch stray.o}]", code=1)
    repo.write("../go", "")
    repo("run", "--step", "one", code=0)
    assert "the attempt is void: stray.o" in repo("run", code=3).out


def test_changes_inside_a_submodule_count_and_can_be_shelved(repo, tmp_path):
    library = Project(tmp_path / "library")
    library.write("lib.c", "int a;\n")
    library.commit()
    repo.git("submodule", "add", "-q", str(library.root), "vendor")
    repo.commit()
    repo.start(EDIT, code=4)
    repo.write("vendor/lib.c", "int b;\n")
    repo.write("vendor/new.c", "int c;\n")
    inside = Project(repo.root / "vendor", git=False)
    assert changed(repo) == changed(inside) == ["vendor/lib.c", "vendor/new.c"]
    repo("shelve", code=0)
    assert repo.git("status", "--porcelain") == ""
    repo.note("cause", CAUSE)
    repo("submit", "fix", code=0)
    repo("run", code=4)
    repo.note("sign", "Fine.")
    inside.commit()
    repo.commit()
    repo("verify", "--commit", "HEAD", code=0)
    repo("verify", "--commit", "HEAD~", code=3)


def test_snapshots_survive_git_gc(repo):
    repo.write("main.txt", "uncommitted base\n")
    open_edit(repo)
    repo.write("main.txt", "candidate\n")
    repo.status()
    repo.git("gc", "-q", "--prune=now")
    repo("submit", "fix", code=0)
    repo.git("gc", "-q", "--prune=now")
    repo("revert", code=0)
    assert repo.read("main.txt") == "uncommitted base\n"


def test_a_hooks_git_variables_do_not_reach_the_snapshot(repo, monkeypatch):
    index = (repo.root / ".git/index").read_bytes()
    repo.write("new.txt", "new\n")
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))
    monkeypatch.setenv("GIT_DIR", "/absent")
    repo.start(CHAIN, code=0)
    assert (repo.root / ".git/index").read_bytes() == index


def test_a_huge_file_is_refused_by_name(repo, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 100)
    repo.write("weights.bin", "0" * 101)
    assert "weights.bin: too large to keep as source" in repo.start(CHAIN, code=2).err


def test_outside_a_repository_the_inputs_are_the_source(tmp_path):
    folder = Project(tmp_path / "plain", git=False)
    folder.write("main.txt", "base\n")
    assert "git init" in folder.start(EDIT, code=2).err
    folder.start(PAUSED_CHAIN.replace("outputs: [one]", "inputs: [.]"), code=4)
    folder.write("main.txt", "changed\n")
    assert Project(folder.evidence("one"), git=False).states()["one"] == "stale"
    folder("run", code=4)
    folder.note("sign", "Fine.")
    folder("verify", code=0)
    folder("verify", "--commit", "HEAD", code=2)
    (folder.root / "main.txt").unlink()
    folder("verify", code=3)


def test_a_run_that_has_lost_its_repository_is_refused(repo):
    repo.start(EDIT, code=4)
    runs = repo.root / ".passgate/runs"
    kept = runs.resolve()
    runs.unlink()
    kept.rename(runs)
    shutil.rmtree(repo.root / ".git")
    for command in (["run"], ["run", "--restart"]):
        assert "began in a git repository" in repo(*command, code=3).out
