import pytest

from tests.engine.flows import CAUSE, CHAIN, EDIT, PAUSED_CHAIN, ROUNDS, open_edit, play_round
from tests.engine.gates.test_probes import FLOW as PROBE
from tests.engine.gates.test_probes import explain, probe
from tests.support.project import Project, wait_for


def refused(repo, *paths):
    """The files that `guard` names."""
    result = repo("guard", *paths, "--json")
    assert result.code == (0 if result.json["allowed"] else 3)
    return {name for reason in result.json["reasons"] for name in reason["files"]}


def agree(repo, names):
    """Ask about each file, then really change it, and hold the answer against `status`. Returns those refused."""
    before, answers = repo.status(), set()
    for name in names:
        objects, path = bool(refused(repo, name)), repo.root / name
        old = path.read_bytes() if path.exists() else None
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("goal: 7\n")
        after = repo.status()
        harmed = after["state"] == "refused" or any(reason["rule"] == "intact" for reason in after["reasons"])
        assert objects == harmed, (name, after["reasons"])
        path.resolve().unlink() if old is None else path.write_bytes(old)
        answers |= {name} if objects else set()
    assert repo.status() == before
    return answers


def test_it_agrees_with_the_gates_before_and_after_the_edit_opens(repo):
    repo.write("passgate.yaml", "generated: [logs/]\nscript: ../job.sh\n")
    repo.write("../job.sh", "true\n")
    repo.write("ignored/tracked.txt", "")
    repo.git("add", "-f", "ignored/tracked.txt")
    Project(repo.root / "inner").write(".gitignore", "*.o\n")
    Project(repo.root / "ignored/clone")
    (repo.root / "ignored/to-source").symlink_to("../main.txt")
    (repo.root / "to-ignored").symlink_to("ignored/new.txt")
    repo.start(EDIT, code=4)
    run = repo.run_folder.relative_to(repo.root)
    source = {"main.txt", "new/算 子.txt", ":(odd)*", "inner/a.c", "ignored/tracked.txt", "ignored/to-source"}
    always = {"../flow.yaml", f"{run}/steps/001-build/app", f"{run}/steps/001-build/more", f"{run}/flow.json"}
    locked = {"passgate.yaml", "../job.sh"}
    free = {"ignored/x", "logs/x", "main.txt~", "inner/a.o", "ignored/clone/a.c", "to-ignored", "../else"}
    free |= {f"{run}/forms/cause-1.md", ".passgate/note.md"}
    assert agree(repo, source | always | locked | free) == source | always
    repo.note("cause", CAUSE)
    assert agree(repo, {"main.txt", "../flow.yaml", *locked}) == {"../flow.yaml", *locked}
    repo.write("main.txt", "fixed\n")
    repo("submit", "fix", code=0)
    assert agree(repo, {"main.txt"}) == set()


def test_a_refusal_ends_with_the_reasons_of_status_from_any_folder(repo):
    repo.start(EDIT, code=4)
    first, *others = Project(repo.root / "sub", git=False)("guard", "../main.txt", "a", "--json").json["reasons"]
    assert (first["rule"], first["files"], others) == ("source", ["main.txt", "sub/a"], repo.status()["reasons"])
    outside = Project(repo.root.parent / "elsewhere", git=False)
    assert outside("guard", repo.root / "main.txt", "--json", code=3).reason["command"].startswith(f"in {repo.root}:")
    assert refused(repo, "sub", "ignored") == {"sub", "ignored"}  # no such folder yet, so it would be a file
    (repo.root / "ignored").mkdir()
    assert refused(repo, "ignored", ".git/config") == set()


def test_without_an_open_edit_step_only_records_are_kept(repo):
    assert not refused(repo, "main.txt")
    repo.start(PAUSED_CHAIN, code=4)
    assert not agree(repo, ["main.txt"])
    repo.start(CHAIN, code=0)
    journal = repo.run_folder / "journal.jsonl"
    assert refused(repo, "main.txt", "../flow.yaml", journal) == {str(journal)}
    repo.start(EDIT, code=4)
    repo("abort", code=0)
    assert not refused(repo, "main.txt")


def test_a_new_markdown_file_may_be_the_note(repo):
    repo.write("README.md", "")
    repo.start(EDIT, code=4)
    assert refused(repo, "cause.md", "README.md") == {"README.md"}
    repo("submit", "cause", repo.write("cause.md", CAUSE), code=0)


def test_what_is_broken_already_may_be_put_back(repo):
    repo.write("passgate.yaml", "script: job.sh\n")
    repo.write("job.sh", "true\n")
    open_edit(repo)
    assert refused(repo, "job.sh", "passgate.yaml") == {"job.sh", "passgate.yaml"}
    repo.write("job.sh", "false\n")
    assert not refused(repo, "job.sh")
    for text in ("script: job.sh\ngoal: 2\n", "script: [\n"):
        repo.write("passgate.yaml", text)
        assert not refused(repo, "passgate.yaml")
    repo("guard", "main.txt", code=2)
    repo("guard", next(repo.root.glob(".passgate/runs/*/journal.jsonl")), code=3)


def test_a_probe_may_change_until_it_has_served(repo):
    repo.start(PROBE, code=4)
    assert not agree(repo, ["main.txt"])
    probe(repo, "timers\n")
    assert agree(repo, ["main.txt"])


def test_the_latest_run_of_each_flow_has_a_say(repo):
    repo.start(EDIT, code=4)
    open_edit(repo)
    assert not refused(repo, "main.txt")
    assert refused(repo, "main.txt", "--run", "1")
    repo("start", repo.write("../other.yaml", EDIT), code=4)
    repo("start", repo.write("../third.yaml", CHAIN), code=0)
    way_on = repo("guard", "main.txt", "--json", code=3).reason["command"]
    repo.follow(way_on.split("`")[-2], code=0)
    assert not refused(repo, "main.txt")


def test_a_candidate_must_keep_still_while_it_is_judged_but_not_while_it_is_tried(repo):
    hold, began = repo.root.parent / "hold", repo.root.parent / "began"
    repo.write("ignored/data", "")
    wait = "touch ../began; while [ -e ../hold ]; do sleep 0.01; done"
    repo.start(f"steps: [{{id: fix, await: edit}}, {{id: check, run: '{wait}', inputs: [ignored/data]}}]", code=4)
    repo.write("main.txt", "fixed\n")

    def refused_during(command):
        hold.touch()
        with repo.spawn(command):
            try:
                wait_for(began.exists)
                began.unlink()
                return refused(repo, "main.txt", "ignored/data", "ignored/other", ".passgate/work/x")
            finally:
                hold.unlink()

    assert refused_during("try") == set()
    repo("submit", "fix", code=0)
    assert refused_during("run") == {"main.txt", "ignored/data", ".passgate/work/x"}


def staged(repo):
    result = repo("guard", "--staged", "--json")
    return [name for reason in result.json["reasons"][:1] for name in reason["files"]]


def stage(repo, text):
    """Leave this in the index alone."""
    present = repo.read("main.txt")
    repo.write("main.txt", text)
    repo.git("add", "main.txt")
    repo.write("main.txt", present)


def test_a_commit_is_judged_by_its_content(repo):
    repo.write("other.txt", "changed before the run\n")
    repo.start(ROUNDS, code=4)
    repo.write("main.txt", "early\n")
    repo.git("add", "other.txt")
    assert staged(repo) == []
    repo.git("add", "main.txt")
    assert staged(repo) == ["main.txt"]
    repo("revert", code=0)
    assert play_round(repo, "a\nb\n", 4).json["next"] == "cause"
    stage(repo, "early\n")
    assert staged(repo) == ["main.txt"]
    repo.git("add", "main.txt")
    assert refused(repo, "main.txt")
    assert staged(repo) == []


@pytest.mark.parametrize("submitted", [True, False])
def test_a_probe_is_never_committed(repo, submitted):
    repo.start(PROBE, code=4)
    repo.write("main.txt", "timers\n")
    repo.git("add", "main.txt")
    assert staged(repo) == ["main.txt"]
    probe(repo, "timers\n") if submitted else repo("skip", "probe", "--reason", "No need.", code=0)
    explain(repo)
    assert repo.git("status", "-s") == ""
    stage(repo, "timers\n")
    assert staged(repo) == ["main.txt"]
    repo("abort", code=0)
    assert staged(repo) == ["main.txt"]
    repo.write("main.txt", "fixed\n")
    repo.git("add", "main.txt")
    assert staged(repo) == []


def test_another_worktree_inside_the_checkout_is_not_this_runs_source(repo):
    repo.git("worktree", "add", "-q", "trees/other")
    repo.start("steps: [{id: cause, await: note}, {id: fix, await: edit}]", code=4)
    repo("guard", "main.txt", code=3)
    repo("guard", "trees/other/main.txt", code=0)
    repo.write("trees/other/main.txt", "changed\n")
    assert repo.status()["state"] == "waiting"
