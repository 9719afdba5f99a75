import os
import shutil
from pathlib import Path

import pytest

from passgate._util import files
from passgate.bundles import archive
from tests.bundles.reviewing import FLOW, clone, export, fix, members_of
from tests.engine.flows import CHAIN, PAUSED_CHAIN

REPORTING_TASK = """
def run(context):
    (context.out / "install").mkdir()
    (context.out / "install" / "big.so").write_text("a build")
    (context.out / "report.md").write_text("# Faster")
    (context.out / "chart.svg").write_text("<svg/>")
    context.bulk.append("install")
    context.report, context.summary = "report.md", "twice as fast"
    return {}
"""


def test_a_bundle_holds_the_report_and_no_builds_before_and_after_gc(repo, monkeypatch):
    module = repo.write("../site/packed_task.py", REPORTING_TASK)
    repo.write("../site/packed-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: packed\nVersion: 1\n")
    repo.write("../site/packed-1.dist-info/entry_points.txt", "[passgate.tasks]\npacked = packed_task\n")
    monkeypatch.syspath_prepend(module.parent)
    repo.start("steps: [{id: a, task: packed}]", code=0)
    before = export(repo)
    repo("gc", code=0)
    for bundle in (before, export(repo, "-o", "../after.zip")):
        members = members_of(bundle)
        assert members["report/report.md"] == members["run/steps/001-a/report.md"] == b"# Faster"
        assert "report/chart.svg" in members and b"twice as fast" in members["page.html"]
        assert not [name for name in members if "install" in name]
        assert repo("verify", bundle, "--json", code=0).json["result"] == "twice as fast"
    assert repo.git("status", "--porcelain") == ""


def test_no_file_is_overwritten_even_if_it_appears_meanwhile(repo, monkeypatch):
    repo.start(CHAIN, code=0)
    mine = repo.write("../out/mine.zip", "mine")
    assert "exists already" in repo("export", "-o", mine, code=2).err
    late, write = mine.with_name("late.zip"), archive.write
    monkeypatch.setattr(archive, "write", lambda *args: (write(*args), late.write_text("mine")))
    assert "exists already" in repo("export", "-o", late, code=2).err
    assert {path.name: path.read_text() for path in mine.parent.iterdir()} == {"mine.zip": "mine", "late.zip": "mine"}


def test_a_bundle_can_be_written_where_there_are_no_hard_links(repo, monkeypatch):
    def link(*_, **__):
        raise PermissionError("as on a FAT drive")

    repo.start(CHAIN, code=0)
    monkeypatch.setattr(os, "link", link)
    repo("verify", export(repo), code=0)


def test_evidence_that_changes_as_it_is_packed_leaves_no_file(repo, monkeypatch):
    repo.start(CHAIN, code=0)
    one, write = repo.evidence("one") / "one", archive.write
    monkeypatch.setattr(archive, "write", lambda *args: (one.write_text("forged"), write(*args)))
    assert repo("export", "--json", code=3).reason["files"] == ["run/steps/001-one/one (changed)"]
    assert not list((repo.root / ".passgate" / "bundles").iterdir())


def test_damaged_evidence_is_refused_until_it_is_made_again(repo):
    repo.start(CHAIN, code=0)
    (repo.evidence("three") / "three").write_text("forged")
    reason = repo("export", "--json", code=3).reason
    assert reason["files"] == ["three (changed)"]
    repo.follow(reason["command"], code=0)
    said = repo("export", "--json", code=0).json
    assert "steps/003-three was damaged" in said["warnings"][0]
    assert b"forged" not in members_of(said["bundle"]).values()
    repo("verify", said["bundle"], code=0)


def test_a_damaged_journal_and_a_busy_run_are_refused(repo):
    repo.start(CHAIN, code=0)
    with files.locked(repo.run_folder / "lock", "a test", pytest.fail):
        assert repo("export", "--json", code=3).reason["rule"] == "writer"
    journal = repo.run_folder / "journal.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b'"outcome":"done"', b'"outcome":"DONE"', 1))
    assert "Line 3" in repo("export", code=3).out


def test_an_unfinished_run_is_packed_and_does_not_verify(repo):
    repo.start(PAUSED_CHAIN, code=4)
    said = repo("export", "--json", code=0).json
    assert "has not finished" in said["warnings"][0]
    assert "had not finished" in repo("verify", said["bundle"], "--commit", "HEAD", code=3).out
    repo("abort", code=0)
    assert "was aborted" in repo("verify", export(repo, "-o", "../aborted.zip"), code=3).out


def test_a_bundle_that_lands_in_the_source_says_so(repo):
    repo.start(CHAIN, code=0)
    assert "lies in the source" in repo("export", "-o", "here.zip", code=0).out


def test_links_pipes_and_odd_names_in_evidence(repo):
    script = """
        cd "$PASSGATE_OUT"; echo x > '报告 1.txt'; echo y > 'a\\b'; echo z > "$(printf 'caf\\351')"
        ln -s '报告 1.txt' link; ln -s nowhere dangling; ln -s .. folder; mkfifo pipe
    """
    repo.write("../odd.sh", script)
    repo.start("steps: [{id: a, run: sh ../odd.sh}]", code=0)
    bundle = export(repo)
    packed = {Path(name).name: content for name, content in members_of(bundle).items() if "steps" in name}
    assert packed == {"报告 1.txt": b"x\n", "link": b"x\n", "a\uf05cb": b"y\n", "caf\uf0e9": b"z\n", "output.log": b""}
    repo("verify", bundle, code=0)


def test_a_run_past_the_limit_is_refused_with_its_largest_file(repo, monkeypatch):
    repo.start("""steps: [{id: a, run: 'truncate -s 3M "$PASSGATE_OUT/dump"'}]""", code=0)
    monkeypatch.setattr(archive, "MAX_BYTES", 2 << 20)
    assert "The largest is run/steps/001-a/dump." in repo("export", code=2).err
    assert not list((repo.root / ".passgate" / "bundles").iterdir())


def test_a_copied_run_is_packed_where_its_trees_are_unknown(repo, tmp_path):
    other = clone(repo, tmp_path / "other")
    fix(repo, flow=FLOW)
    bundle = export(other, shutil.copytree(repo.run_folder, tmp_path / "copy"))
    other("verify", bundle, "--commit", "HEAD", code=3)
    other.write("main.txt", "fixed\n")
    other("verify", bundle, code=0)
