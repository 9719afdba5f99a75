"""Whole runs in the kinds of checkout that people have."""

import os
import shutil

import pytest

from tests.engine.flows import CAUSE
from tests.support.project import Project

FLOW = """
steps:
  - {id: build, run: 'cp main.txt "$PASSGATE_OUT/app"', outputs: [app]}
  - {id: probe, await: probe}
  - {id: timers, run: grep timer main.txt, with_probe: true}
  - {id: cause, await: note, sections: [Cause]}
  - {id: fix, await: edit}
  - {id: before, run: 'cmp main.txt "$PASSGATE_STEP_BUILD/app"', on_base: [other.txt]}
  - {id: check, run: [cat, "{{ steps.build.dir }}/app"]}
"""
ODD = 'it\'s a "目录" $x: [1]'


def contents(project):
    paths = (path for path in project.root.rglob("*") if not {".git", ".passgate"} & set(path.parts))
    return {str(path.relative_to(project.root)): path.read_bytes() for path in paths if path.is_file()}


def append(project, names, text):
    for name in names:
        with (project.root / name).open("ab") as file:
            file.write(text)


def play(project, *names, midway=lambda project: project, commit=Project.commit, line=b"\n"):
    """Probe, shelve, revert, edit and verify, each of which changes `main.txt` and these files."""
    names, base = ["main.txt", *names], contents(project)
    project.start(FLOW, code=4)
    append(project, names, b"timer" + line)
    project("submit", "probe", code=0)
    project("run", code=4)
    assert contents(project) == base
    append(project, names, b"early" + line)
    early = contents(project)
    assert project.status()["reasons"][0]["files"] == sorted(names)
    project("shelve", code=0)
    assert contents(project) == base
    project = midway(project)
    project.note("cause", CAUSE)
    assert contents(project) == early
    project("revert", code=0)
    assert contents(project) == base
    append(project, names, b"fix" + line)
    project("submit", "fix", code=0)
    project("run", code=0)
    assert project.taken() == ["build", "probe", "timers", "cause", "fix", "before", "check"]
    commit(project)
    project("verify", code=0)
    project("verify", "--commit", "HEAD", code=0)
    append(project, names[-1:], b"later" + line)
    commit(project)
    assert project("verify", "--commit", "HEAD", "--json", code=3).reason["files"] == names[-1:]
    return project


def clone(repo, name, *options):
    repo.git("clone", "-q", *options, repo.root.as_uri(), f"../{name}")
    return Project(repo.root.parent / name, git=False)


def library(folder, text=b"int a;\n"):
    made = Project(folder)
    (folder / "lib.c").write_bytes(text)
    made.commit()
    return made


def test_spaces_quotes_and_chinese_names(tmp_path):
    project = Project(tmp_path / ODD / ODD)
    for name in ("main.txt", f"{ODD}/-{ODD}.c"):
        project.write(name, "base\n")
    project.commit()
    play(project, f"{ODD}/-{ODD}.c")


@pytest.mark.real
def test_a_linked_worktree_keeps_its_own_runs(repo):
    repo.start(FLOW, code=4)
    repo.git("worktree", "add", "-q", "../modules/linked")
    play(Project(repo.root.parent / "modules/linked", git=False))
    assert repo.status()["next"] == "probe"


def test_a_run_outlives_its_worktree(repo):
    repo.git("worktree", "add", "-q", "../linked")
    linked = Project(repo.root.parent / "linked", git=False)
    linked.start("steps: [{id: check, run: 'true'}]", code=0)
    repo.git("worktree", "remove", "--force", "../linked")
    (folder,) = repo.root.glob(".git/passgate/worktrees/linked-*/runs/1-*")
    repo("verify", str(folder), code=0)
    repo.git("worktree", "add", "-q", "--detach", "../linked")
    assert "there is no run" in linked("status", code=2).err


def test_a_linked_worktree_inside_its_checkout_is_no_submodule(tmp_path):
    repo = Project(tmp_path / "modules" / "repo")
    repo.write(".gitignore", "ignored/\n")
    repo.write("main.txt", "base\n")
    repo.commit()
    repo.start(FLOW, code=4)
    repo.git("worktree", "add", "-q", "ignored/linked")
    assert "there is no run" in Project(repo.root / "ignored/linked", git=False)("status", code=2).err


def test_a_linked_worktree_inside_the_checkout_is_not_its_source(repo):
    repo.start(FLOW.replace("await: probe", "await: note").replace(", with_probe: true", ""), code=4)
    repo.git("worktree", "add", "-q", ".worktrees/topic")
    assert repo.status()["state"] == "waiting"


@pytest.mark.real
def test_a_shallow_clone(repo):
    repo.commit()
    play(clone(repo, "shallow", "--depth=1"))


def test_a_repository_with_no_commit(project):
    project.write("main.txt", "base\n")
    play(project)


@pytest.mark.real
def test_sha256(tmp_path):
    project = Project(tmp_path / "repo", git=False)
    project.git("init", "-q", "--object-format=sha256")
    project.write("main.txt", "base\n")
    play(project)


def test_nested_and_uninitialised_submodules(repo, tmp_path):
    inner, outer = library(tmp_path / "inner", b"int a;\r\n"), library(tmp_path / "outer")
    outer.git("submodule", "add", "-q", str(inner.root), "内 层")
    outer.commit()
    for name in ("vendor", "unused"):
        repo.git("submodule", "add", "-q", str(outer.root), name)
    repo.write(".gitattributes", "* text=auto\n")  # which has no say in a submodule
    repo.commit()
    project = clone(repo, "clone")
    project.git("submodule", "update", "-q", "--init", "--recursive", "vendor")

    def commit(project):
        for folder in ("vendor/内 层", "vendor", "."):
            Project(project.root / folder, git=False).commit()

    play(project, "vendor/lib.c", "vendor/内 层/lib.c", commit=commit)


def test_a_submodules_file_is_put_back_by_its_own_rules(repo, tmp_path):
    repo.write(".gitattributes", "*.c text eol=crlf\n")
    repo.git("submodule", "add", "-q", str(library(tmp_path / "library").root), "vendor")
    repo.start("steps: [{id: fix, await: edit}]", code=4)
    repo.write("vendor/lib.c", "int b;\n")
    repo("revert", code=0)
    assert contents(repo)["vendor/lib.c"] == b"int a;\n"


def test_a_sparse_submodule(repo, tmp_path):
    vendor = library(tmp_path / "library")
    vendor.write("out/b.c", "b\n")
    vendor.commit()
    repo.git("submodule", "add", "-q", str(vendor.root), "vendor")
    repo.commit()
    repo.git("-C", "vendor", "sparse-checkout", "set", "in")
    repo.start("steps: [{id: a, run: 'true'}]", code=0)
    repo("verify", "--commit", "HEAD", code=0)


def test_a_nested_repository_with_another_kind_of_id(repo):
    repo.git("init", "-q", "--object-format=sha256", "inner")
    repo.write("inner/a.c", "a\n")
    repo.git("-C", "inner", "add", "a.c")
    repo.start("steps: [{id: fix, await: edit}]", code=4)
    repo.write("inner/a.c", "b\n")
    assert repo("revert", "--json", code=0).json["files"] == ["inner/a.c"]
    assert repo.read("inner/a.c") == "a\n"


@pytest.mark.parametrize("options", [[], pytest.param(["--sparse-index"], marks=pytest.mark.real)])
def test_a_sparse_checkout_speaks_for_the_whole_commit(repo, options):
    repo.write("in/a.c", "a\n")
    repo.write("out/b.c", "b\n")
    repo.commit()
    repo.git("sparse-checkout", "set", *options, "in")

    def widen_and_narrow(project):
        project.git("sparse-checkout", "add", "out")
        assert project.status()["state"] == "waiting"
        project.git("sparse-checkout", "set", "in")
        return project

    play(repo, "in/a.c", midway=widen_and_narrow)
    repo.git("reset", "-q", "--hard", "HEAD~")
    repo.git("sparse-checkout", "disable")
    repo.write("out/b.c", "changed\n")
    repo.commit()
    assert repo("verify", "--commit", "HEAD", "--json", code=3).reason["files"] == ["out/b.c"]


def test_where_git_ignores_modes_and_links_so_does_the_snapshot(repo):
    repo.write("tool.sh", "true\n").chmod(0o755)
    (repo.root / "link").symlink_to("main.txt")
    repo.commit()
    project = clone(repo, "clone", "-c", "core.symlinks=false")
    project.git("config", "core.fileMode", "false")
    (project.root / "main.txt").chmod(0o755)
    (project.root / "tool.sh").chmod(0o644)
    play(project, "tool.sh")


@pytest.mark.real
def test_autocrlf(repo):
    play(clone(repo, "clone", "-c", "core.autocrlf=true"), line=b"\r\n")


@pytest.mark.parametrize("setting", [pytest.param("true", marks=pytest.mark.real), "input"])
def test_autocrlf_keeps_a_file_that_was_committed_with_crlf(repo, setting):
    (repo.root / "main.txt").write_bytes(b"base\r\n")
    repo.commit()
    repo.git("config", "core.autocrlf", setting)
    play(repo, line=b"\r\n")


@pytest.mark.parametrize(
    "how", [shutil.move, pytest.param(shutil.copytree, marks=pytest.mark.real)], ids=["moved", "copied"]
)
def test_a_checkout_that_goes_elsewhere_in_mid_run(repo, how):
    def elsewhere(project):
        return Project(how(project.root, project.root.with_name("新 place")), git=False)

    play(repo, midway=elsewhere)
    assert not repo.root.exists() or repo.status()["next"] == "cause"


def test_somebody_who_may_only_read_gets_the_same_answers(repo, monkeypatch):
    repo.start(FLOW, code=4)
    repo.write("main.txt", "timer\n")
    repo("submit", "probe", code=0)
    repo("run", code=4)
    repo.write("new.txt", "never stored\n")
    objects = sorted((repo.root / ".git/objects").rglob("*"))
    with monkeypatch.context() as patch:  # root may write anything, whatever its mode
        patch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
        seen = repo.status()
        assert "work in a copy that you own" in repo("shelve", code=2).err
    assert sorted((repo.root / ".git/objects").rglob("*")) == objects
    assert seen == repo.status() and seen["reasons"][0]["files"] == ["new.txt"]


@pytest.mark.real
def test_an_ascii_locale_and_no_home(tmp_path):
    project = Project(tmp_path / "仓库")
    project.write("主.txt", "base\n")
    steps = "[{id: 建, title: 构建, run: cat 主.txt}, {id: n, await: note, sections: [原因]}, {id: e, await: edit}]"
    flow, note = project.write("../flow.yaml", f"steps: {steps}"), project.write("../注.md", "## 原因\n太慢。\n")
    env = {"PATH": os.environ["PATH"], "LC_ALL": "C", "HOME": "/absent"}

    def run(*args, code):
        with project.spawn(*args, env=env) as process:
            text = "".join(process.communicate())
        assert process.returncode == code, text

    run("start", flow, code=4)
    run("next", code=0)
    run("submit", "n", note, code=0)
    project.write("主.txt", "fix\n")
    run("submit", "e", code=0)
    project("verify", code=0)
