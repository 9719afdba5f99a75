"""What a merge check must not be fooled by."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

from passgate.bundles.bundle import read
from tests.bundles.reviewing import FLOW, begin, clone, export, fix
from tests.engine.flows import CHAIN, ROUNDS, play_round
from tests.support.project import Project

STRICT = ("--commit", "HEAD", "--strict", "--json")


def test_the_output_says_what_was_verified(review):
    flow = review.author.root.parent / "flow.yaml"
    terms = ("--commit", "HEAD", "--base", "HEAD~", "--flow", flow, "--strict", "--expect", "word=fix")
    said = review.verify(*terms).json
    assert (said["verdict"], said["authenticated"], said["flow"]) == ("pass", True, "fix")
    assert said["settings"] == said["overrides"] == {"word": "fix"}
    assert [said["commit"], said["base"]] == review.reviewer.git("rev-parse", "HEAD", "HEAD~^{tree}").split()
    text = review.reviewer("verify", review.signed, "--key", review.public, "--commit", "HEAD", code=0).out
    for words in (f"{review.public} ({said['signer']})", 'word = "fix" (--set)', "fix (not compared; see --flow)"):
        assert words in text


def test_another_commit_or_base_fails_and_names_the_files(review, tmp_path):
    assert review.verify("--commit", "HEAD~", code=3).reason["files"] == ["main.txt"]
    reason = review.verify("--commit", "HEAD", "--base", "HEAD", code=3).reason
    assert "began on" in reason["message"] and reason["files"] == ["main.txt"]

    later = clone(review.author, tmp_path / "later", "--depth=1")
    later.write("new 文件", "")
    (later.root / "main.txt").chmod(0o755)
    (later.root / "docs" / "guide.txt").unlink()
    later.commit()
    for against in ([], ["--commit", "HEAD"]):
        reason = later("verify", review.unsigned, *against, "--json", code=3).reason
        assert reason["files"] == ["docs/guide.txt", "main.txt", "new 文件"]


def test_a_flow_is_compared_by_what_it_does(review, tmp_path):
    assert "took another flow, 'fix', and not 'debug'" in review.verify("--flow", "debug", code=3).out
    stricter = tmp_path / "flow.yaml"
    stricter.write_text(FLOW.replace("grep", "grep -x"))
    assert review.verify("--flow", stricter, code=3).reason["files"] == ["step check"]
    stricter.write_text("# The same.\n" + FLOW)
    review.verify("--flow", stricter)


def test_a_trivial_flow_with_a_built_in_name_is_not_the_built_in_flow(repo):
    repo.start("name: pass-perf\nsteps: [{id: build, run: 'true'}]", code=0)
    assert "is called 'pass-perf', but is not" in repo("verify", export(repo), "--flow", "pass-perf", code=3).out


def test_a_setting_can_be_insisted_on(review):
    assert 'with word = "fix", and not "fixed"' in review.verify("--expect", "word=fixed", code=3).reason["message"]
    assert "--expect wrod:" in review.verify("--expect", "wrod=1", code=2).err


def test_a_setting_of_an_earlier_round_counts(repo):
    repo.start(ROUNDS, "--set", "floor=0", code=4)
    play_round(repo, "1\n2\n", 4)
    repo("run", "--set", "floor=1", code=4)
    play_round(repo, "1\n2\n3\n", 0)
    text = repo("verify", export(repo), "--expect", "floor=1", code=3).out
    assert "floor = 0, and not 1" in text and "floor = 0 (in an earlier round)" in text


def test_an_option_that_would_go_unchecked_is_an_error(review):
    for option in (["--key", review.public], ["--flow", ""], ["--base", ""], ["--strict"], ["--expect", "word=a"]):
        for run in ([], [review.author.run_folder], ["absent.zip"]):
            assert "are for a bundle" in review.author("verify", *run, *option, code=2).err
    for option in (["--commit", ""], ["--commit", "absent"], ["--base", ""], ["--flow", ""], ["--strict"]):
        review.verify(*option, code=2)


def test_a_file_with_a_runs_number_does_not_hide_the_run(repo):
    repo.write("1", "")
    repo.start(CHAIN, code=0)
    repo("verify", "1", code=0)


def test_changes_outside_the_source_are_named_and_fail_when_strict(repo):
    fix(repo, "--set", "generated=docs/")
    repo.commit()
    early = export(repo)
    said = repo("verify", early, *STRICT, code=0).json
    assert (said["uncovered"], said["uncovered_changed"]) == (["docs/guide.txt"], [])

    repo.write("docs/guide.txt", "slipped in\n")
    repo.write("passgate.yaml", "")
    repo.write("main.txt.orig", "")
    repo.commit()
    for bundle, base in ((early, []), (export(repo, "-o", "../late.zip"), []), (early, ["--base", "HEAD~2"])):
        assert "Changed unseen" in repo("verify", bundle, "--commit", "HEAD", *base, code=0).out
        reason = repo("verify", bundle, *STRICT, *base, code=3).reason
        assert reason["files"] == ["docs/guide.txt", "main.txt.orig", "passgate.yaml"]


def test_a_commits_date_does_not_hide_its_change_outside_the_source(repo):
    fix(repo, "--set", "generated=docs/")
    repo.write("docs/guide.txt", "slipped in\n")
    with mock.patch.dict(os.environ, GIT_COMMITTER_DATE="2021-01-01T00:00:00Z"):
        repo.commit()
    assert repo("verify", export(repo), *STRICT, code=3).reason["files"] == ["docs/guide.txt"]


def test_a_restart_begins_on_the_commit_of_that_time(repo):
    repo.start(FLOW, "--set", "generated=docs/", "--set", "word=new", code=4)
    repo.write("docs/guide.txt", "rebased\n")
    repo.commit()
    repo("run", "--restart", code=4)
    repo.write("main.txt", "new\n")
    repo("submit", "fix", code=0)
    repo("run", code=0)
    repo.commit()
    assert repo("verify", export(repo), *STRICT, code=0).json["uncovered_changed"] == []


def test_a_deleted_file_outside_the_source_is_a_change(repo):
    fix(repo, "--set", "source=main.txt")
    repo.git("rm", "-q", "docs/guide.txt")
    repo.commit()
    assert repo("verify", export(repo), *STRICT, code=3).reason["files"] == ["docs/guide.txt"]


def test_with_no_commit_from_before_the_run_strict_asks_for_a_base(project):
    project.write("main.txt", "base\n")
    project.write("passgate.yaml", "")
    project.start(CHAIN, code=0)
    bundle = export(project)
    project.commit()
    assert project("verify", bundle, *STRICT, code=3).reason["command"] == "add --base REV"
    project("verify", bundle, *STRICT, "--base", "HEAD", code=0)


def test_submodules_count_whether_or_not_the_clone_has_them(repo, tmp_path):
    library = begin(Project(tmp_path / "library"))
    repo.start(CHAIN, code=0)
    without = export(repo)
    repo.git("submodule", "add", "-q", f"file://{library.root}", "lib")
    repo.commit()
    repo.start(CHAIN, code=0)
    reviewer, bundle = clone(repo, tmp_path / "clone"), export(repo)
    assert reviewer("verify", without, *STRICT, code=3).json["uncovered_changed"] == ["lib"]
    reason = reviewer("verify", bundle, "--commit", "HEAD", "--json", code=3).reason
    assert reason["files"] == ["lib/docs/guide.txt", "lib/main.txt"]
    reviewer.git(*reason["command"].split()[1:])
    reviewer("verify", bundle, *STRICT, code=0)


def test_warnings_and_steps_skipped_by_hand_fail_when_strict(repo):
    more = """
  - {id: slow, run: 'true', expect: {that: 1 > 2, message: It is slow., otherwise: warn}}
  - {id: needless, run: 'true', when: {that: 1 > 2, message: Not needed.}}
  - {id: sign, await: note, optional: true}
"""
    fix(repo, flow=FLOW + more, code=4)
    repo("skip", "sign", "--reason", "no time\nSigner  the boss", code=0)
    repo.commit()
    bundle = export(repo)
    text = repo("verify", bundle, "--commit", "HEAD", code=0).out
    for words in ("slow: It is slow.", "needless, by the flow: Not needed.", "sign, by hand: no time Signer the boss"):
        assert words in text
    assert [reason["step"] for reason in repo("verify", bundle, *STRICT, code=3).json["reasons"]] == ["slow", "sign"]


def test_a_check_that_passed_on_a_second_try_fails_when_strict(repo):
    fix(repo, flow=FLOW + "  - {id: flaky, run: test -e ../lucky, on_failure: reopen}", code=4)
    repo.write("../lucky", "")
    repo("run", "--retry", "The licence server was down.", code=0)
    repo.commit()
    assert "then passed it unchanged" in repo("verify", export(repo), *STRICT, code=3).reason["message"]


def test_a_run_made_outside_a_repository_speaks_for_no_commit(repo, tmp_path):
    loose = Project(tmp_path / "loose", git=False)
    loose.write("model", "1")
    loose.start("steps: [{id: a, run: 'true', inputs: [model]}]", code=0)
    bundle = export(loose)
    assert "speaks for no commit" in repo("verify", bundle, "--commit", "HEAD", code=3).out
    loose("verify", bundle, code=0)
    loose.write("model", "2")
    assert loose("verify", bundle, "--json", code=3).reason["files"] == ["model"]


def test_the_documented_way_from_author_to_merge_check(review, repo, tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / "docs" / "how-to" / "review.md").read_text()
    _, author, check = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("HOME", str(tmp_path))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@localhost")

    def shell(project, script):
        script = script.replace("pass-perf", str(tmp_path / "flow.yaml")).replace(
            "/etc/passgate", str(review.public.parent)
        )
        return subprocess.run(["sh", "-ec", script], cwd=project.root, capture_output=True, text=True)

    repo.git("branch", "work")
    reviewer = clone(repo, tmp_path / "reviewer")
    repo.git("checkout", "-q", "work")
    fix(repo)
    repo.git("add", "main.txt")
    assert shell(repo, author).returncode == 0
    reviewer.git("pull", "-q", "origin", "work")
    done = shell(reviewer, check)
    assert done.returncode == 0, done
    assert "is signed." in done.stdout and "Not covered" not in done.stdout


def test_a_bundle_made_in_english_is_reviewed_in_chinese(repo, monkeypatch):
    fix(repo, flow=FLOW + "  - {id: again, loop: {back_to: fix, until: 'true', at_most: 2}}\n")
    bundle = export(repo)
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    assert "没有签名。其中的运行已结束" in repo("verify", bundle, code=0).out
    with read(bundle) as opened:
        assert re.search("[\u4e00-\u9fff]", opened.run.history.receipts[-1].message)
