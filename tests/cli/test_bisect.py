import sys
from pathlib import Path

import pytest

from tests.support import humanize_history
from tests.support.bisect_history import BROKEN_FROM_9, commit, numbered
from tests.support.project import Project, wait_for

slow = pytest.mark.real


@pytest.fixture
def repo(tmp_path):
    project, project.ids = numbered(tmp_path / "my repo")
    return project


def bisect(project, *words, code=0, good="c0"):
    return project("bisect", "--json", "--good", good, *words, code=code).json


def script(body):
    return "--", f"n=$(cat number); {body}"


@pytest.mark.parametrize(
    ("body", "code", "ending", "culprits"),
    [
        ("test $n -lt 9", 0, "found", [9]),
        ("exit 0", 3, "bad_passes", []),
        ("exit 1", 3, "good_fails", []),
        ("test $n -gt 4 || exit 5; test $n -lt 9", 0, "found", [9]),
        ("test $n -ne 7 || exit 124; test $n -lt 9", 0, "found", [9]),
        ("test $n -ne 8 || exit 125; test $n -lt 9", 0, "several", [9, 8]),
        ("no-such-program", 3, "good_fails", []),
        ("test $n -lt 9 || exit 139", 0, "found", [9]),
    ],
)
def test_the_scripts_that_mislead_git_bisect_run(repo, body, code, ending, culprits):
    ends = ["--bad", "c14"] if "exit 124" in body else []  # so that the search meets c7
    found = bisect(repo, "--tries", "5", *ends, *script(body), code=code)
    assert (found["ending"], found["culprits"]) == (ending, [repo.ids[number] for number in culprits])
    assert found["verdict"] == {"found": "pass", "several": "warning"}.get(ending, "inconclusive")
    assert found["reasons"]
    assert len(list(Path(found["logs"]).glob("*.log"))) == found["runs"]
    if "exit 124" in body:
        assert [trial["id"] for trial in found["trials"] if trial["state"] == "skipped"] == [repo.ids[7]]


@slow
@pytest.mark.parametrize(
    ("options", "body"),
    [
        ([], "test $n -lt 9 || kill -SEGV $$"),
        (["--timeout", "1s"], "test $n -lt 9 || sleep 60"),
        (["--timeout", "1s"], "test $n -ne 7 || sleep 60; test $n -lt 9"),
        (["--pattern", "loss=nan"], "test $n -lt 9 || echo loss=nan"),
        ([], "test $n -ne 7 || { echo 'ImportError: a'; exit 1; }; test $n -lt 9 || { echo 'KeyError: b'; exit 1; }"),
        ([], "git describe --tags | grep -qx 'c[0-8]'"),
    ],
)
def test_crashes_hangs_patterns_and_other_errors(repo, options, body):
    assert bisect(repo, "--bad", "c14", *options, *script(body))["culprits"] == [repo.ids[9]]


@slow
def test_no_commit_is_named_if_none_passes(repo):
    found = bisect(repo, "--bad", "c9", *script("test $n -gt 8 || exit 5; exit 1"), good="c7", code=3)
    assert (found["ending"], found["culprits"]) == ("none_passes", [])


def test_the_users_checkout_is_untouched_and_builds_are_incremental(repo, monkeypatch):
    repo.git("bisect", "start", "--no-checkout", "c15", "c0")
    repo.write("number", "staged")
    repo.git("add", "number")
    repo.write("number", "edited")
    repo.write("repro.sh", 'test "$(cat "$(dirname "$0")/built")" -lt 9')

    def state():
        own = {".passgate", "passgate"}
        files = (path for path in repo.root.rglob("*") if path.is_file() and not own & set(path.parts))
        return {path: path.read_bytes() for path in files}

    before = state()
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))
    build = f"git add number; echo x >> builds; test $(cat number) -ne 7; cp number '{repo.root}/built'"
    found = bisect(repo, "--bad", "c14", "--build", build, "--", "sh", "-e", repo.root / "repro.sh", "--", "--json")
    assert found["commits"] == [{"id": repo.ids[9], "subject": "c9"}]
    assert state() == before
    assert "does not build" in next(trial["why"] for trial in found["trials"] if trial["id"] == repo.ids[7])
    assert repo.read(".passgate/work/bisect/tree/builds").count("x") >= found["tested"]


@slow
def test_a_test_that_old_commits_lack_is_lent_and_one_that_changed_can_be_carried(project):
    good, culprit = commit(project, "good", number=1), commit(project, "bug", number=9)
    commit(project, "add the test", check=BROKEN_FROM_9)
    assert bisect(project, "--", "sh", "check", good=good)["culprits"] == [culprit]
    commit(project, "an empty test", later="true")
    blamed = commit(project, "a real test", later=BROKEN_FROM_9)
    found = bisect(project, "--", "sh", "later", good=good)
    assert found["culprits"] == [blamed]
    assert any("The culprit changes later" in reason for reason in found["reasons"])
    assert bisect(project, "--carry", "later", "--", "sh", "later", good=good)["culprits"] == [culprit]


def test_a_command_that_reads_the_users_own_tree_blames_nobody(repo):
    outside = repo.write("../check.sh", f"test $(cat '{repo.root}/number') -lt 9")
    found = bisect(repo, "--", "sh", outside, code=3)
    assert found["culprits"] == []
    assert "editable install" in found["reasons"][1]


@slow
def test_it_runs_in_the_users_subfolder_with_the_users_virtualenv(repo):
    repo.write(".git/info/exclude", "venv\n")
    repo.write("sub/venv/pyvenv.cfg", "")
    repo.write("sub/venv/bin/tool", "#!/bin/sh\ntest $(cat ../number) -lt 9").chmod(0o755)
    assert bisect(Project(repo.root / "sub", git=False), "--", "venv/bin/tool")["culprits"] == [repo.ids[9]]


@slow
def test_a_bug_on_a_branch_and_one_that_only_the_merge_has(project):
    commit(project, "base", a=0, b=0)
    project.git("branch", "side")
    good = commit(project, "good", c=0)
    commit(project, "a", a=1)
    project.git("checkout", "-q", "side")
    culprit = commit(project, "b", b=1)
    commit(project, "more", d=1)
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "side", "-m", "merge")
    merge = project.git("rev-parse", "HEAD").strip()
    assert bisect(project, "--", "grep -q 0 b", good=good)["culprits"] == [culprit]
    assert bisect(project, "--first-parent", "--", "grep -q 0 b", good=good)["culprits"] == [merge]
    assert bisect(project, "--", "grep -q 0 a b", good=good)["culprits"] == [merge]
    found = bisect(project, "--bad", "side", "--", "ls [c]", good=good, code=3)
    assert "comes before the good end" in found["reasons"][0]


@slow
def test_each_commit_gets_its_own_version_of_a_submodule(repo, tmp_path):
    outer = Project(tmp_path / "outer")
    good = commit(outer, "no submodule yet", lib="a file")
    outer.git("rm", "-q", "lib")
    outer.git("submodule", "add", "-q", str(repo.root), "lib")
    ids = {}
    for number in (3, 8, 9, 15):
        outer.git("-C", "lib", "checkout", "-q", f"c{number}")
        ids[number] = commit(outer, f"take c{number}")
    check = ["--", "test -f lib || test $(cat lib/number) -lt 9"]
    assert bisect(outer, *check, good=good)["culprits"] == [ids[9]]
    assert outer.read("lib/number") == "15\n"
    assert bisect(Project(outer.root / "lib", git=False), "--", BROKEN_FROM_9)["culprits"] == [repo.ids[9]]
    outer.git("submodule", "deinit", "-q", "lib")
    assert bisect(outer, *check, good=ids[3])["culprits"] == [ids[9]]
    outer.git("clone", "-q", ".", "../bare")
    found = bisect(Project(tmp_path / "bare", git=False), *check, good=ids[3], code=3)
    assert "git submodule update" in found["reasons"][-1]


@slow
def test_a_shallow_clone_is_searched_as_far_as_it_goes(repo, tmp_path):
    repo.git("clone", "-q", "--depth", "9", repo.root.as_uri(), "../shallow")
    shallow = Project(tmp_path / "shallow", git=False)
    assert bisect(shallow, "--", BROKEN_FROM_9, good="HEAD~8")["culprits"] == [repo.ids[9]]
    assert "--unshallow" in bisect(shallow, "--", BROKEN_FROM_9, good=repo.ids[0], code=2)["error"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--bad", "nowhere"], "'nowhere' is not a commit"),
        (["--bad", "c0"], "the same commit"),
        (["--good", "c9", "--bad", "c3"], "in the wrong order"),
        (["--pattern", "("], "not a regular expression"),
        (["--timeout", "soon"], "a time above zero"),
        (["--carry", "absent"], "cannot be carried"),
        (["--carry", ".."], "cannot be carried"),
        (["--pairs", "4"], "Add --pass"),
    ],
)
def test_bad_arguments_are_refused(repo, words, message):
    assert message in bisect(repo, *words, "--", "true", code=2)["error"]


def test_a_killed_search_resumes_without_repeating_a_run(repo, tmp_path):
    count = tmp_path / "count"
    check = repo.write("../check.sh", f'echo >> "$1"; test $(wc -l < "$1") -ne 10 || sleep 60; {BROKEN_FROM_9}')
    words = ["--", "sh", check, count]
    child = repo.spawn("bisect", "--good", "c0", *words)
    wait_for(lambda: count.exists() and len(count.read_text()) == 10)
    assert "Another bisection" in bisect(repo, *words, code=2)["error"]
    child.kill()
    child.communicate()
    found = bisect(repo, *words)
    assert found["culprits"] == [repo.ids[9]]
    assert len(count.read_text()) == found["runs"] + 1


@pytest.mark.parametrize("change", ["script", pytest.param("variable", marks=slow), pytest.param("own", marks=slow)])
def test_the_runs_of_another_script_are_not_reused(repo, monkeypatch, change):
    name, body = "check.sh" if change == "own" else "../check.sh", "test $(cat number) -lt ${LIMIT:-9}"
    repo.write(name, body)
    assert bisect(repo, "--max-runs", "12", "--", "sh", name, code=3)["ending"] == "stopped"
    if change == "variable":
        monkeypatch.setenv("LIMIT", "4")
    else:
        repo.write(name, body.replace("9", "4"))
    assert bisect(repo, "--", "sh", name)["culprits"] == [repo.ids[4]]


@slow
def test_a_path_that_climbs_out_of_a_build_folder_stays_in_the_commit(repo):
    repo.write("../number", "0")
    assert bisect(repo, "--", "mkdir -p b; cd b; test $(cat ../number) -lt 9")["culprits"] == [repo.ids[9]]


TIMED = ["--pass", "Fold", "--pairs", "3", "--timing-pattern", r"(?P<name>\w+) took (?P<time>\d+)", "--unit", "us"]


def test_a_slowdown_is_traced_to_the_commit_with_the_bulk_of_it(repo):
    body = "echo Fold took $((1000 + (n > 7) * 100 + (n > 8) * 900)); echo Other took $((n * 5000))"
    found = bisect(repo, *TIMED, "--bad", "c10", *script(body), good="c7")
    assert found["culprits"] == [repo.ids[9]]
    assert found["slowdown"] == pytest.approx({"whole": 2, "culprit": 2000 / 1100})


@slow
@pytest.mark.parametrize(
    ("body", "code", "ending"),
    [
        ("echo Fold took 1000", 3, "bad_passes"),
        ("echo Fold took $((10000 + n * 50))", 3, "unconfirmed"),
        ("test $n -ne 8; echo Fold took $((1000 + (n > 8) * 900))", 0, "several"),
        ("test $n -eq 15 || echo Fold took 1000", 3, "bad_unusable"),
        ('echo Fold took $((1000 + (n > 8) * 900 + $$ % 50)) > "$PASSGATE_LOGS/passes.log"', 0, "found"),
    ],
)
def test_slowdowns_that_are_absent_gradual_hidden_or_noisy(repo, body, code, ending):
    found = bisect(repo, *TIMED, *script(body), code=code)
    assert found["ending"] == ending
    assert (repo.ids[9] in found["culprits"]) == (code == 0)


@pytest.mark.real
def test_the_release_that_broke_humanize(tmp_path, monkeypatch):
    ids = humanize_history.make(tmp_path / "humanize")
    project = Project(tmp_path / "humanize", git=False)
    monkeypatch.setenv("PYTHONPATH", str(project.root / "src"))
    check = "import humanize; assert humanize.naturalsize('1') == '1 Byte'"
    found = bisect(project, "--bad", ids["4.12.2"], "--", sys.executable, "-S", "-c", check, good=ids["4.10.0"])
    assert (found["verdict"], found["culprits"]) == ("pass", [ids["4.12.0"]])
    assert [trial["id"] for trial in found["trials"] if trial["state"] == "skipped"] == [ids["4.10.0"]]


def test_a_longer_build_limit_is_tried_afresh(repo):
    words = ["--max-runs", "3", *script("test $n -lt 9")]
    first, second = (bisect(repo, "--build-timeout", limit, *words, code=3) for limit in ("1m", "2m"))
    assert first["logs"] != second["logs"]


@slow
@pytest.mark.parametrize("reader", ["function", "process"])
def test_a_slowdown_is_found_with_no_log(repo, reader):
    repo.write("fold.c", "int usleep(int);\nvoid fold() { usleep(N > 8 ? 400000 : 40000); }\nint main() { fold(); }")
    timed = ["--pass", "fold", "--reader", reader, "--build", "cc -DN=$(cat number) fold.c -o mycc"]
    assert bisect(repo, *timed, "--bad", "c10", "--", "./mycc", good="c7")["culprits"] == [repo.ids[9]]
